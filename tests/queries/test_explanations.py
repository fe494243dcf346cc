"""The best joint states: of all variables or of some, and the best few."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import logsumexp

import bridge
from bridge.chapter import asia, weather
from tests.brute_force import BruteForce
from tests.engines.builtin.test_plan import grid
from tests.random_models import random_case, seeds


def log_weights_of(truth, targets):
    """{joint state of the targets: log weight}, for those of positive weight."""
    parts = defaultdict(list)
    for state, weight in zip(truth.states, truth.log_weights, strict=True):
        if weight > -math.inf:
            parts[tuple(state[name] for name in targets)].append(weight)
    return {state: logsumexp(weights) if len(weights) > 1 else weights[0] for state, weights in parts.items()}


def assert_best(found, weights, count):
    states = [tuple(best.states.values() if isinstance(best.states, dict) else best.states) for best in found]
    expected = sorted(weights.values(), reverse=True)[:count]
    assert len(set(states)) == len(expected)
    assert [best.log_weight for best in found] == pytest.approx(expected, abs=1e-9)
    assert [weights[state] for state in states] == pytest.approx(expected, abs=1e-9)


@settings(max_examples=150)
@given(seeds)
def test_explanations_equal_brute_force(seed):
    (model, evidence), rng = random_case(seed), np.random.default_rng(seed)
    truth, count = BruteForce(model, evidence), int(rng.choice([1, 2, 7, 30, 10**9]))
    targets = [str(name) for name in rng.permutation(list(model.variables))[: rng.integers(1, 4)]]
    if truth.log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.explanations(model, count, evidence, targets=targets)
        return
    assert_best(bridge.explanations(model, count, evidence), log_weights_of(truth, model.variables), count)
    assert_best(bridge.explanations(model, count, evidence, targets=targets), log_weights_of(truth, targets), count)
    assert_best([bridge.most_probable(model, evidence, targets=targets)], log_weights_of(truth, targets), 1)


def test_ties_give_distinct_states():
    coins = bridge.MarkovNetwork({v: [0, 1] for v in range(4)})
    assert_best(bridge.explanations(coins, 9), dict.fromkeys(itertools.product([0, 1], repeat=4), 0.0), 9)


def test_the_best_paths_of_a_chain_equal_brute_force():
    model, week = weather()
    shown = np.array([{"out": [0.7, 0.1], "home": [0.3, 0.9], None: [1, 1]}[day] for day in week]).T
    weights, ends = {}, defaultdict(float)
    for path in itertools.product(range(len(model.states)), repeat=len(week)):
        weight = (
            model.start[path[0]] * model.transitions[path[:-1], path[1:]].prod() * shown[path, range(len(week))].prod()
        )
        names = tuple(model.states[state] for state in path)
        if weight:
            weights[names] = math.log(weight)
            ends[names[-1], names[1]] += weight
    assert_best(bridge.explanations(model, 20, week), weights, 20)
    found = bridge.explanations(model, 3, week, targets=[len(week) - 1, 1])
    assert_best(found, {pair: math.log(weight) for pair, weight in ends.items()}, 3)


def test_a_hundred_best_paths_of_a_long_chain():
    model, days = weather()[0], np.random.default_rng(0).choice(["out", "home"], 1000).tolist()
    found = bridge.explanations(model, 100, days)
    assert len({tuple(best.states) for best in found}) == 100
    assert found[0].log_weight == pytest.approx(bridge.most_probable(model, days).log_weight)
    assert found[-1].log_weight == pytest.approx(bridge.log_likelihood(model, bridge.Observed(days, found[-1].states)))


def test_forty_targets_with_hidden_children_are_answered_at_once():
    """Summing the children out leaves a chain, whose best path Viterbi finds."""
    rng, steps = np.random.default_rng(0), range(40)
    moves, child, shown = (rng.dirichlet([1, 1], 2) for _ in range(3))
    parents = {f"x{t}": [f"x{t - 1}"] for t in steps[1:]}
    parents |= {f"{low}{t}": [f"{high}{t}"] for t in steps for low, high in ("hx", "yh")}
    tables = {name: {"x": moves, "h": child, "y": shown}[name[0]] for name in parents} | {"x0": [0.5, 0.5]}
    model, seen = (
        bridge.BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables),
        rng.integers(2, size=40).tolist(),
    )
    best = bridge.most_probable(
        model, {f"y{t}": seen[t] for t in steps}, targets=[f"x{t}" for t in steps], memory_limit=1e6
    )
    path = bridge.most_probable(bridge.HMM([0, 1], [0.5, 0.5], moves, bridge.Categorical([0, 1], child @ shown)), seen)
    assert (list(best.states.values()), best.log_weight) == (list(path.states), pytest.approx(path.log_weight))


def test_a_plan_cut_into_slices_finds_the_same_explanations():
    model = grid(12, 12)
    limit = bridge.plan(model).memory / 2
    assert bridge.plan(model, memory_limit=limit).conditioned
    tight, roomy = bridge.explanations(model, 5, memory_limit=limit), bridge.explanations(model, 5)
    assert [best.states for best in tight] == [best.states for best in roomy]


def test_what_cannot_be_done_is_refused():
    hub = bridge.MarkovNetwork(dict.fromkeys(range(41), (0, 1)), [((0, v), [[2, 1], [1, 3]]) for v in range(1, 41)])
    with pytest.raises(bridge.TooLarge, match="a table over 40 variables"):
        bridge.most_probable(hub, targets=range(1, 41))
    with pytest.raises(bridge.TooLarge, match="Ask for fewer"):
        bridge.explanations(hub, 10**11)
    with pytest.raises(bridge.OptionError, match="count"):
        bridge.explanations(*asia())


def test_targets_get_the_same_answer_when_messages_are_computed_twice():
    model, targets = grid(10, 40), [f"{row},39" for row in range(10)]
    roomy = bridge.joint(model, targets)
    limit = bridge.plan(model).memory / 2
    found = bridge.explanations(model, 4, targets=targets, memory_limit=limit)
    assert [roomy[best.states] for best in found] == pytest.approx(np.sort(roomy.table, axis=None)[:-5:-1])
