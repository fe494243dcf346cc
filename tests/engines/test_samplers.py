import math
import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from hypothesis import assume, given, settings

import bridge
from benchmarks.networks import ising, leaf_evidence
from bridge.answers import stopping as mcmc
from bridge.answers.draws import posterior_positions
from bridge.chapter import asia, field, sprinkler, weather
from bridge.core.quiet import quiet
from bridge.engines.builtin import blocks
from bridge.engines.builtin.junction_tree import draw_states
from bridge.engines.builtin.kernels.sweeps import sweep
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.pymc.steps import StretchStep
from tests.brute_force import BruteForce, log_weight
from tests.random_models import random_case, seeds
from tests.real_files import DATA, needs_data

SAMPLERS = ["gibbs", "single-site", "metropolis"]
COINS = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]})


def draws_of(answer, name):
    return answer.trace["posterior"][str(name)].values


@settings(max_examples=30)
@given(seeds)
def test_gibbs_equals_brute_force(seed):
    model, evidence = random_case(seed)
    truth = BruteForce(model, evidence)
    if truth.log_z == -math.inf:
        for method in SAMPLERS:
            with pytest.raises(bridge.ImpossibleEvidence):
                bridge.infer(model, evidence, method, seed=seed, draws=10)
    else:
        assert truth.largest_error(bridge.infer(model, evidence, "gibbs", seed=seed, draws=2500)) < 0.025


@settings(max_examples=5)
@given(seeds)
@pytest.mark.parametrize("method", ["single-site", "metropolis"])
def test_metropolis_hastings_equals_brute_force_or_has_doubts(method, seed):
    model, evidence = random_case(seed, most=4, extreme=False)
    truth = BruteForce(model, evidence)
    assume(truth.log_z > -math.inf)
    answer = bridge.infer(model, evidence, method, seed=seed, chains=64, draws=400)
    assert answer.doubt or truth.largest_error(answer) < 5 * 0.5 / math.sqrt(answer.ess)


@settings(max_examples=25)
@given(seeds)
def test_a_sweep_of_small_blocks_leaves_the_posterior_unchanged(seed):
    """One sweep from each of many exact draws. Unlike a long run, this also holds where the chain cannot mix."""
    model, evidence = random_case(seed, most=8)
    assume(BruteForce(model, evidence).log_z > -math.inf)
    graph, rng = graph_of(model.given(evidence)), np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "TABLE_LIMITS", (6,))
        blocking = next(blocks.growing_blocks(graph.posterior.factors, rng))
    starts = draw_states(graph, 1500, rng) + graph.variables.starts[:-1]
    starts = posterior_positions(graph)[starts].copy(order="C")
    ends = graph.posterior.model_states(
        np.array([sweep(blocking.buckets, blocking.offsets, s, 2, rng)[1] for s in starts])
    )
    exact = bridge.infer(model, evidence)
    for name, states in zip(model.variables, ends.T, strict=True):
        frequencies = np.bincount(states, minlength=len(exact[name])) / len(states)
        assert frequencies == pytest.approx(list(exact[name].values()), abs=0.055)
    assert all(log_weight(model, evidence, graph.variables.named(state)) > -math.inf for state in ends[:50])


def test_blocks_partition_the_variables_within_the_table_limit():
    factors = graph_of(ising(12, 0.5, np.random.default_rng(0)).given()).posterior.factors
    levels = list(blocks.growing_blocks(factors, np.random.default_rng(0)))
    assert len(levels) > 2
    for limit, blocking in zip(blocks.TABLE_LIMITS, levels, strict=False):
        assert np.diff(blocking.buckets.weight_starts).max() <= limit
        assert all(
            sorted(v for block in partition for v in block) == list(range(144)) for partition in blocking.partitions
        )


@pytest.mark.parametrize("example", [weather, field, asia])
def test_gibbs_agrees_on_the_chapter(example):
    assert bridge.compare(*example(), ["gibbs"], seed=0).verdicts["gibbs"].status == "agrees"


def test_gibbs_agrees_where_no_block_holds_the_whole_model():
    result = bridge.compare(ising(8, 0.3, np.random.default_rng(1)), None, ["gibbs"], seed=0)
    assert result.verdicts["gibbs"].status == "agrees"
    assert not result.answers["gibbs"].notes


@needs_data
@pytest.mark.parametrize("name", ["alarm", "child", "hepar2", "andes", "pathfinder"])
def test_gibbs_agrees_on_real_networks(name):
    network = bridge.load(DATA / "bif" / f"{name}.bif.gz")
    evidence = leaf_evidence(network, share=1)
    assert bridge.compare(network, evidence, ["gibbs"], seed=0).verdicts["gibbs"].status == "agrees"


def test_gibbs_works_on_a_grid_too_wide_for_exact():
    """At coupling 0.2 and with no field, Onsager's solution gives neighbours a correlation of 0.2141."""
    side = 40
    pairs = ising(side, 0.2, np.random.default_rng(0)).factors[side * side :]
    grid = bridge.MarkovNetwork({v: [0, 1] for v in range(side * side)}, pairs)
    answer = bridge.infer(grid, None, "gibbs", seed=0, chains=2, draws=200)
    inner = [row * side + column for row in range(5, 35) for column in range(5, 35)]
    alike = np.mean([draws_of(answer, v) == draws_of(answer, v + 1) for v in inner])
    assert 2 * alike - 1 == pytest.approx(0.2141, abs=0.005)


@pytest.mark.parametrize("options", [{"method": "gibbs", "blocks": False}, {"method": "single-site"}])
def test_single_variable_moves_are_seen_to_be_trapped_on_asia(options):
    assert "R-hat" in bridge.infer(*asia(), seed=0, draws=300, **options).doubt


@pytest.mark.parametrize("method", SAMPLERS)
def test_fair_coins_do_not_flip_in_lockstep(method):
    answer = bridge.infer(COINS, None, method, seed=0, chains=1, draws=3000)
    assert (draws_of(answer, "a") != draws_of(answer, "b")).mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_seed_gives_the_same_draws(method):
    one, same, other = (draws_of(bridge.infer(*field(), method, seed=s, chains=3, draws=50), "x6") for s in (1, 1, 2))
    assert one.shape == (3, 50)
    assert (one == same).all()
    assert (one != other).any()


def test_draws_depend_on_neither_workers_nor_the_hash_seed():
    code = (
        "import bridge, numpy; from benchmarks.networks import ising;"
        "answer = bridge.infer(ising(8, 0.3, numpy.random.default_rng(0)), None, 'gibbs', seed=3, draws=2000)"
    )
    here = {}
    with joblib.parallel_config(n_jobs=1):
        exec(code, here)
    command = [sys.executable, "-c", f"{code}; print(answer.to_numpy().tolist())"]
    there = subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True, check=True
    )
    assert (there.stdout.strip(), there.stderr) == (str(here["answer"].to_numpy().tolist()), "")


@pytest.mark.parametrize("method", SAMPLERS)
def test_samplers_run_in_pymc(method, monkeypatch):
    with quiet():
        import pymc as pm
    monkeypatch.setattr(pm, "sample", lambda *args, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bridge.infer(*field(), method)


def test_the_trace_holds_the_models_positions_of_every_unobserved_variable():
    model, _ = asia()
    answer = bridge.infer(model, {"either": "no", "smoke": {"no", "yes"}}, "gibbs", seed=0, draws=200)
    assert set(answer.trace["posterior"].data_vars) == set(model.variables) - {"either"}
    assert (draws_of(answer, "lung") == 1).all()
    assert (draws_of(answer, "bronc") == 0).mean() == pytest.approx(answer["bronc"]["yes"])
    with quiet():
        import arviz as az

        assert len(az.summary(answer.trace)) == 7


@pytest.mark.parametrize("names", [("draw", "chain"), ("a/b", "posterior"), ("state", 3)])
def test_names_that_xarray_reserves(names):
    model = bridge.MarkovNetwork({name: [0, 1] for name in names})
    result = bridge.compare(model, None, ["gibbs"], seed=0)
    assert result.verdicts["gibbs"].status == "agrees"
    assert draws_of(result.answers["gibbs"], names[0]).shape[0] == 4


def test_many_states():
    model = bridge.MarkovNetwork({"a": list(range(300))}, [(("a",), np.arange(300.0) ** 8)])
    assert bridge.compare(model, None, ["gibbs"], seed=0).verdicts["gibbs"].status == "agrees"


@pytest.mark.parametrize("method", SAMPLERS)
def test_nothing_left_to_sample(method):
    result = bridge.compare(COINS, {"a": 0, "b": 1}, [method], seed=0, draws=20)
    assert (result.verdicts[method].status, result.answers[method]["b"][1]) == ("agrees", 1.0)


def test_a_slow_chain_runs_longer_until_its_budget_is_spent():
    blocked, plain = (bridge.infer(*field(), "gibbs", seed=0, blocks=on) for on in (True, False))
    assert plain.draws > 5 * blocked.draws
    assert plain.acceptance_rate == 1
    cut_short = bridge.infer(*field(), "gibbs", seed=0, blocks=False, max_draws=5000)
    assert cut_short.draws == 5000
    assert "max_draws" in cut_short.notes[0]


def test_the_default_budget_bounds_the_trace(monkeypatch):
    monkeypatch.setattr(mcmc, "TRACE_BYTES", 12_000)
    assert bridge.infer(*field(), "gibbs", seed=0).draws == 12_000 // (4 * 6)


def test_too_many_draws_are_refused():
    with pytest.raises(bridge.TooLarge, match="Take fewer"):
        bridge.infer(*field(), "gibbs", draws=10**13)


def test_a_proposal_that_breaks_the_evidence_is_rejected():
    def anything(state, rng):
        return {name: rng.choice(["no", "yes"]) for name in state}, 0

    model, evidence = sprinkler()
    answer = bridge.infer(model, evidence, "metropolis", proposal=anything, seed=0, chains=8, draws=1000)
    assert BruteForce(model, evidence).largest_error(answer) < 0.06
    exact = bridge.transition_matrix(model, evidence, "metropolis", proposal_probability=lambda old, new: 1 / 16)
    assert answer.acceptance_rate == pytest.approx(exact.acceptance_rate, abs=0.02)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("metropolis", {"proposal": 3}, "function of"),
        ("metropolis", {"proposal": lambda state, rng: state}, "must return"),
        ("metropolis", {"proposal": lambda state, rng: (state, math.nan)}, "NaN"),
        ("metropolis", {"proposal": lambda state, rng: ({"x1": 7}, 0)}, "No state of 'x1'"),
        ("metropolis", {"proposal": lambda state, rng: ({"y": 0}, 0)}, "No variable"),
        ("gibbs", {"blocks": [["x1", "x2"]]}, "True or False"),
        ("gibbs", {"max_draws": 0}, "max_draws"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(bridge.OptionError, match=message):
        bridge.infer(*field(), method, **options)


@pytest.mark.parametrize("calls", [1, 3])
@pytest.mark.parametrize("method", ["gibbs", "single-site"])
def test_an_interrupted_run_returns_no_answer(method, calls, monkeypatch):
    left, step = iter(range(calls - 1)), StretchStep.step

    def interrupted(self, point):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(StretchStep, "step", interrupted)
    monkeypatch.setattr(mcmc, "STRETCH_SIZE", 100)
    with pytest.raises(KeyboardInterrupt):
        bridge.compare(*field(), [method], seed=0, draws=500)
