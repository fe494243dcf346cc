"""A network whose names look like markup, formulas and control codes, and a quick comparison on it."""

from functools import cache

import bridge

NAMES = ["<script>", "[red]", "$x^$", "晴"]
STATES = ["</td>&amp;", "$_$"]


def network():
    return bridge.BayesianNetwork(
        variables=dict.fromkeys(NAMES, STATES),
        parents={"[red]": ["<script>"], "$x^$": ["<script>"], "晴": ["[red]", "$x^$"]},
        tables={
            "<script>": [0.3, 0.7],
            "[red]": [[0.9, 0.1], [0.2, 0.8]],
            "$x^$": [[0.6, 0.4], [0.1, 0.9]],
            "晴": [[[0.95, 0.05], [0.5, 0.5]], [[0.4, 0.6], [0.05, 0.95]]],
        },
    )


@cache
def comparison():
    methods = ["exact", "enumeration", "gibbs", "mean-field", "nuts"]
    return bridge.compare(network(), {"晴": {STATES[0]: 0.9, STATES[1]: 0.3}}, methods, seed=0)
