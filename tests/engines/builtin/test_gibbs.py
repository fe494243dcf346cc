"""The built-in Gibbs sampler and its blocks."""

import math

import joblib
import numpy as np
import pytest
from hypothesis import assume, given, settings
from scipy.sparse.csgraph import connected_components

import bridge
from benchmarks.networks import bif, ising, leaf_evidence
from bridge.answers.traces import draws_in
from bridge.chapter import asia, field, sprinkler, weather
from bridge.engines.builtin.graph import blocks, gibbs
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.plan import plan_of
from bridge.engines.builtin.graph.solving import Task, solve
from bridge.engines.builtin.kernels.sweeps import sweep
from tests.brute_force import BruteForce, log_weight
from tests.random_models import random_case, random_markov, seeds
from tests.real_files import needs_data

COINS = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]})


def draws_of(answer, name):
    return answer.trace["posterior"][str(name)].values


def status_of(model, evidence, answer):
    return bridge.judge(model, evidence, answer.trace).status


@settings(max_examples=15)
@given(seeds)
def test_gibbs_equals_brute_force(seed):
    model, evidence = random_case(seed)
    truth = BruteForce(model, evidence)
    if truth.log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.infer(model, evidence, "gibbs", seed=seed)
    else:
        answer = bridge.infer(model, evidence, "gibbs", seed=seed)
        assert answer.doubt is None
        assert truth.largest_error(answer) < 0.02


@settings(max_examples=20)
@given(seeds)
def test_a_sweep_of_small_blocks_leaves_the_posterior_unchanged(seed):
    """Two sweeps from each of many exact draws. Unlike a long run, this also holds where the chain cannot mix."""
    model, evidence = random_case(seed, most=8)
    assume((truth := BruteForce(model, evidence)).log_z > -math.inf)
    graph, rng = graph_of(model.given(evidence)), np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "TABLE_LIMITS", (6,))
        blocking = next(blocks.growing_blocks(graph.posterior.factors, rng))
    plan = plan_of(graph.names, graph.posterior.factors, graph.posterior.tree)
    starts = solve(plan, Task(draws=1500, seed=seed)).states[0].T.copy()
    ends = np.array([sweep(blocking.buckets, blocking.offsets, start, 2, rng)[1] for start in starts])
    ends = graph.posterior.model_states(ends)
    for (name, states), column in zip(model.variables.items(), ends.T, strict=True):
        frequencies = np.bincount(column, minlength=len(states)) / len(column)
        assert frequencies == pytest.approx([truth.probability({name: state}) for state in states], abs=0.055)
    assert all(log_weight(model, evidence, graph.variables.named(state)) > -math.inf for state in ends[:50])


@settings(max_examples=150)
@given(seeds)
def test_a_model_that_is_said_not_to_trap_is_connected(seed):
    model = random_markov(np.random.default_rng(seed), most=4, zeros=0.25)
    truth = BruteForce(model)
    assume(truth.log_z > -math.inf)
    states = np.array([list(state.values()) for state in truth.states])[np.isfinite(truth.log_weights)]
    parts, _ = connected_components((states[:, None] != states).sum(axis=-1) == 1)
    assert parts == 1 or blocks.may_trap(graph_of(model.given()).posterior.factors)


def test_blocks_partition_the_variables_within_the_table_limit():
    factors = graph_of(ising(12, 0.5, np.random.default_rng(0)).given()).posterior.factors
    levels = list(blocks.growing_blocks(factors, np.random.default_rng(0)))
    assert len(levels) > 2
    for limit, blocking in zip(blocks.TABLE_LIMITS, levels, strict=False):
        assert np.diff(blocking.buckets.weight_starts).max() <= limit
        for partition in blocking.partitions:
            assert sorted(v for block in partition for v in block) == list(range(144))


@pytest.mark.parametrize("example", [weather, field, sprinkler])
def test_the_chapter_gets_the_textbook_sampler(example):
    answer = bridge.infer(*example(), "gibbs", seed=0)
    assert (status_of(*example(), answer), answer.notes, answer.acceptance_rate) == ("agrees", (), 1)
    assert answer.ess < 0.9 * answer.chains * answer.draws


def test_draws_of_the_weather_are_correlated():
    step = draws_of(bridge.infer(*weather(), "gibbs", seed=0, draws=20_000), 2)
    assert np.corrcoef(step[:, 1:].ravel(), step[:, :-1].ravel())[0, 1] > 5 / math.sqrt(step.size)


def test_zeros_that_trap_single_variables_get_blocks():
    answer = bridge.infer(*asia(), "gibbs", seed=0)
    assert status_of(*asia(), answer) == "agrees"
    assert "One block" in answer.notes[0]
    assert "R-hat" in bridge.infer(*asia(), "gibbs", blocks=False, seed=0, draws=300).doubt


def test_a_mode_that_no_start_leans_to_is_found():
    """Half of the weight lies where all six variables are 2, behind entries of 1e-9."""
    link = np.full((5, 5), 1.0)
    link[2], link[:, 2], link[2, 2] = 1e-9, 1e-9, 4 ** (6 / 5)
    model = bridge.MarkovNetwork({v: range(5) for v in range(6)}, [((v, v + 1), link) for v in range(5)])
    assert bridge.infer(model, None, "gibbs", seed=0)[0][2] == pytest.approx(0.5, abs=0.02)


def test_a_class_that_its_many_children_hold_in_place_is_found():
    """No table has a small entry, but the second class is reached only once most of 30 children are 2 by chance."""
    children, table = range(1, 31), [[0.2] * 5, [0.01, 0.01, 0.96, 0.01, 0.01]]
    variables, tables = (
        {0: [0, 1]} | dict.fromkeys(children, range(5)),
        {0: [0.5, 0.5]} | dict.fromkeys(children, table),
    )
    model = bridge.BayesianNetwork(variables, dict.fromkeys(children, (0,)), tables)
    assert bridge.infer(model, None, "gibbs", seed=0)[0][1] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("coupling", "blocked"), [(0.2, False), (1.0, True)])
def test_a_grid_gets_blocks_only_under_strong_coupling(coupling, blocked):
    model = ising(6, coupling, np.random.default_rng(1))
    answer = bridge.infer(model, None, "gibbs", seed=0)
    assert (status_of(model, None, answer), bool(answer.notes)) == ("agrees", blocked)


def test_blocks_follow_a_run_that_a_trial_misjudged(monkeypatch):
    monkeypatch.setattr(gibbs, "RESOLUTION", 1e9)
    answer = bridge.infer(*field(), "gibbs", seed=0, max_draws=5000)
    assert status_of(*field(), answer) == "agrees"
    assert "blocks" in answer.notes[0]
    assert "max_draws" in bridge.infer(*field(), "gibbs", seed=0, blocks=False, max_draws=5000).notes[0]


@needs_data
@pytest.mark.parametrize("name", ["alarm", "child", "hepar2", "pathfinder"])
def test_gibbs_agrees_on_real_networks(name):
    network = bif(name)
    evidence = leaf_evidence(network, share=1)
    assert status_of(network, evidence, bridge.infer(network, evidence, "gibbs", seed=0)) == "agrees"


def test_gibbs_works_on_a_grid_too_wide_for_exact():
    """At coupling 0.2 and with no field, Onsager's solution gives neighbours a correlation of 0.2141."""
    side = 40
    pairs = ising(side, 0.2, np.random.default_rng(0)).factors[side * side :]
    grid = bridge.MarkovNetwork({v: [0, 1] for v in range(side * side)}, pairs)
    answer = bridge.infer(grid, None, "gibbs", seed=0, chains=2, draws=200)
    inner = [row * side + column for row in range(5, 35) for column in range(5, 35)]
    draws = draws_in(answer.trace)
    alike = np.mean([draws[str(v)] == draws[str(v + 1)] for v in inner])
    assert not answer.notes
    assert 2 * alike - 1 == pytest.approx(0.2141, abs=0.005)


def test_the_draws_depend_on_the_seed_and_not_on_the_workers(monkeypatch):
    monkeypatch.setattr(gibbs, "THREADED_WORK", 0)
    one, other = (draws_of(bridge.infer(*field(), "gibbs", seed=seed, chains=3, draws=50), "x6") for seed in (1, 2))
    with joblib.parallel_config(n_jobs=1):
        same = draws_of(bridge.infer(*field(), "gibbs", seed=1, chains=3, draws=50), "x6")
    assert one.shape == (3, 50)
    assert (one == same).all()
    assert (one != other).any()


def test_the_trace_holds_the_models_own_state_positions():
    model = bridge.MarkovNetwork({"a": range(300), "b": [0, 1]}, [(("a",), np.arange(300.0) ** 8)])
    answer = bridge.infer(model, {"a": range(0, 300, 2), "b": 1}, "gibbs", seed=0)
    assert list(answer.trace["posterior"].data_vars) == ["a"]
    assert not (draws_of(answer, "a") % 2).any()
    assert draws_of(answer, "a").mean() == pytest.approx(269.1, abs=1)


def test_nothing_left_to_sample():
    assert bridge.infer(COINS, {"a": 0, "b": 1}, "gibbs", seed=0, draws=20)["b"][1] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": [["a", "b"]]}, "True or False"),
        ({"max_draws": 0}, "max_draws"),
        ({"draws": 10**6, "memory_limit": 1e7}, "fewer"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.infer(COINS, None, "gibbs", **options)
