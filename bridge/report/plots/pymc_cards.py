"""The card of a variable of a PyMC model, which may be a whole array."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bridge.core.names import Name
from bridge.report.plots.cards import Card, bars, card_of
from bridge.report.pymc_models import Node
from bridge.report.readings import Readings
from bridge.report.style import label

#: An array of numbers with up to this many elements has a row for each.
MOST_ELEMENTS = 4


def is_element(name: Name, variable: str) -> bool:
    """Whether an answer's name is that of the variable, or of one of its elements."""
    return name == variable or str(name).startswith(f"{variable}[")


def card_of_node(node: Node, parts: Sequence[Readings], given: Sequence[Name]) -> Card:
    """The node's kind, above what the answer says of it. `given` has the names that the evidence fixes."""
    rows = card_of(node.name, "", parts, False).rows
    for read in parts if node.plate else ():
        if members := [v for v, name in enumerate(read.variables.names) if is_element(name, node.name)]:
            rows = _shares(read, members) if read.discrete else _means(read, members, node.name)
    observed = node.observed or any(is_element(name, node.name) for name in given)
    return Card(label(node.name, 20), [(label(node.kind, 24), "", 0), *rows], observed)


def _shares(read: Readings, members: list[int]) -> list[tuple[str, str, float]]:
    """The share of the elements that is expected in each state."""
    totals: Counter[Name] = Counter()
    for v in members:
        totals.update(dict(zip(read.variables.states[v], read.values[read.variables.span(v)], strict=True)))
    return bars([f"share at {state}" for state in totals], np.array(list(totals.values())) / len(members))


def _means(read: Readings, members: list[int], variable: str) -> list[tuple[str, str, float]]:
    means, sds = read.values.reshape(-1, 2)[members].T
    if len(members) > MOST_ELEMENTS:
        return [("lowest mean", f"{means.min():.3g}", 0), ("highest mean", f"{means.max():.3g}", 0)]
    indices = [label(str(read.variables.names[v]).removeprefix(variable), 12) for v in members]
    return [(index, f"{mean:.3g} ± {sd:.2g}", 0) for index, mean, sd in zip(indices, means, sds, strict=True)]
