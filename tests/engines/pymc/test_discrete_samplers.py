"""`single-site` and `metropolis` on discrete models."""

import logging
import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bridge
from benchmarks.networks import ising
from bridge.chapter import asia, field, sprinkler, weather
from bridge.engines.pymc import discrete_samplers
from bridge.engines.pymc.driver import pm, pytensor
from bridge.engines.pymc.metropolis_step import MetropolisHastings
from tests.brute_force import BruteForce
from tests.random_models import random_case

SAMPLERS = ["single-site", "metropolis"]
COINS = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]})
MIXED = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1, 2], "c": [0, 1]}, [(("b", "a"), [[1, 2], [3, 4], [5, 6]])])


@pytest.fixture(autouse=True)
def short_warm_up(monkeypatch):
    monkeypatch.setattr(discrete_samplers, "WARM_UP", 10)


def draws_of(answer, name):
    return answer.trace["posterior"][str(name)].values


@pytest.mark.parametrize("method", SAMPLERS)
def test_random_models_equal_brute_force_and_are_seldom_in_doubt(method):
    doubts = []
    for seed in range(8):
        model, evidence = random_case(seed, most=3, extreme=False)
        truth = BruteForce(model, evidence)
        if truth.log_z == -math.inf:
            with pytest.raises(bridge.ImpossibleEvidence):
                bridge.infer(model, evidence, method, seed=seed, draws=10)
            continue
        answer = bridge.infer(model, evidence, method, seed=seed, chains=2, draws=1000)
        doubts.append(answer.ess < 50)
        assert truth.largest_error(answer) < 4 * 0.5 / math.sqrt(answer.ess)
    assert len(doubts) >= 5
    assert sum(doubts) <= 1


def test_single_site_agrees_on_weather_by_default():
    assert bridge.compare(*weather(), ["single-site"], seed=0).verdicts["single-site"].status == "agrees"


@pytest.mark.parametrize("method", SAMPLERS)
def test_the_draws_are_those_that_pymc_returns(method, monkeypatch):
    calls, sample = [], pm.sample

    def spy(*arguments, **options):
        calls.append((options["step"], sample(*arguments, **options)))
        return calls[-1][1]

    monkeypatch.setattr(pm, "sample", spy)
    answer = bridge.infer(MIXED, {"c": 1}, method, seed=0, chains=2, draws=30)
    ((step, trace),) = calls
    if method == "single-site":
        assert list(map(type, step)) == [pm.BinaryGibbsMetropolis, pm.CategoricalGibbsMetropolis]
    else:
        assert answer.acceptance_rate == answer.trace["sample_stats"]["accepted"].mean()
    assert set(answer.trace["posterior"].data_vars) == {"a", "b"}
    assert np.array_equal(draws_of(answer, "b"), trace["posterior"]["state"].values[..., 1])


def test_compiling_the_density_changes_no_draw(monkeypatch):
    plain = bridge.infer(*field(), "single-site", seed=0, draws=30)
    monkeypatch.setattr(discrete_samplers, "WORTH_COMPILING", 1)
    assert np.array_equal(bridge.infer(*field(), "single-site", seed=0, draws=30).to_numpy(), plain.to_numpy())


def test_a_trapped_run_says_so_and_stops_early():
    answer = bridge.infer(*asia(), "single-site", seed=0)
    assert "R-hat" in answer.doubt
    assert answer.draws == 1000


def test_a_model_that_cannot_be_afforded_is_refused_unless_draws_are_given():
    grid = ising(6, 0.2, np.random.default_rng(0))
    with pytest.raises(bridge.TooLarge, match="36 unobserved variables"):
        bridge.infer(grid, None, "single-site", time_limit=40)
    assert bridge.infer(grid, None, "single-site", time_limit=40, chains=1, draws=5).draws == 5


def test_pymcs_own_trace_counts_against_the_memory_limit():
    with pytest.raises(bridge.TooLarge, match="Take fewer"):
        bridge.infer(*field(), "metropolis", draws=100_000, memory_limit=4e7)


@pytest.mark.parametrize("method", SAMPLERS)
def test_fair_coins_do_not_flip_in_lockstep(method):
    answer = bridge.infer(COINS, None, method, seed=0, chains=1, draws=1500)
    assert (draws_of(answer, "a") != draws_of(answer, "b")).mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_seed_gives_the_same_draws(method):
    one, same, other = (draws_of(bridge.infer(*field(), method, seed=s, chains=3, draws=30), "x6") for s in (1, 1, 2))
    assert one.shape == (3, 30)
    assert (one == same).all()
    assert (one != other).any()


@pytest.mark.parametrize("method", SAMPLERS)
def test_nothing_left_to_sample(method):
    result = bridge.compare(COINS, {"a": 0, "b": 1}, [method], seed=0, draws=20)
    assert (result.verdicts[method].status, result.answers[method]["b"][1]) == ("agrees", 1.0)


def test_a_proposal_that_breaks_the_evidence_is_rejected():
    def anything(state, rng):
        return {name: ("no", "yes")[rng.integers(2)] for name in state}, 0

    model, evidence = sprinkler()
    answer = bridge.infer(model, evidence, "metropolis", proposal=anything, seed=0, draws=2000)
    assert BruteForce(model, evidence).largest_error(answer) < 0.06
    exact = bridge.transition_matrix(model, evidence, "metropolis", proposal_probability=lambda old, new: 1 / 16)
    assert answer.acceptance_rate == pytest.approx(exact.acceptance_rate, abs=0.02)


@pytest.mark.parametrize(
    ("proposal", "message"),
    [
        (3, "function of"),
        (lambda state, rng: state, "must return"),
        (lambda state, rng: (state, math.nan), "NaN"),
        (lambda state, rng: ({"x1": 7}, 0), "No state of 'x1'"),
        (lambda state, rng: ({"y": 0}, 0), "No variable"),
    ],
)
def test_bad_proposals(proposal, message):
    with pytest.raises(bridge.OptionError, match=message):
        bridge.infer(*field(), "metropolis", proposal=proposal)


@pytest.mark.parametrize("calls", [1, 30, 85, 160])
def test_ctrl_c_stops_every_chain_at_once_and_returns_no_answer(calls, monkeypatch):
    made, astep = [], MetropolisHastings.astep

    def interrupted(*arguments):
        made.append(None)
        if len(made) == calls:
            raise KeyboardInterrupt
        return astep(*arguments)

    monkeypatch.setattr(MetropolisHastings, "astep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bridge.compare(*field(), ["metropolis"], seed=0, draws=30)
    assert len(made) <= calls + 1


@pytest.mark.parametrize("methods", [["single-site"] * 6, ["metropolis", "gibbs", "advi"] * 2])
def test_six_calls_on_two_threads_give_the_same_answers_and_leave_the_process_as_it_was(methods):
    def run(seed):
        return bridge.infer(*field(), methods[seed], seed=seed, draws=40).to_numpy().tolist()

    def settings():
        logs = logging.root.manager.disable, logging.getLogger("pymc").level, logging.getLogRecordFactory()
        return logs, list(warnings.filters), pytensor.config.cxx, pytensor.config.mode

    alone, before = list(map(run, range(6))), settings()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(6))) == alone
    assert settings() == before
