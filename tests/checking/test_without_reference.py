"""Draws are tested against the model itself where there is no exact answer."""

from collections import Counter

import numpy as np
import pytest

import bridge
from benchmarks import without_reference as study
from benchmarks.calibration import Case, independent
from benchmarks.networks import ising
from bridge.chapter import asia
from bridge.checking import conditionals
from bridge.core.quiet import using_pytensor
from bridge.queries.infer import problem_of

NO_EXACT = {"time_limit": 0}


def test_correct_samplers_are_not_accused():
    counts = sum((study.counted(runs, 4, np.random.default_rng(1)) for runs in study.CORRECT.values()), Counter())
    assert counts["disagrees"] == 0
    assert counts["passes"] >= 10


@pytest.mark.parametrize("fault", study.FAULTS)
def test_planted_faults_are_caught(fault):
    assert study.counted(study.FAULTS[fault], 2, np.random.default_rng(1)) == {"disagrees": 2}


def test_the_excess_of_each_event_is_that_of_brute_force():
    model, evidence = asia()
    problem, rng = problem_of(model, evidence), np.random.default_rng(0)
    tables, states = conditionals.Tables(problem), independent(Case(model, evidence), 5, rng).reshape(20, -1)
    events = tables.events

    def indicators(state):
        return np.array([events.indicator(state, event) for event in range(len(events.tested))])

    def weight(state):
        return np.prod(
            [table[tuple(state[list(scope)])] for scope, table in zip(problem.scopes, model.potentials, strict=True)]
        )

    for blocks in (tables.singles, tables.tied):
        expected = 0
        for block in np.split(blocks.layout.members, blocks.layout.scope_starts[1:-1]):
            for state in states:
                others = np.tile(state, (2 ** len(block), 1))
                others[:, block] = list(np.ndindex(*[2] * len(block)))
                expected += indicators(state) - np.average(
                    [indicators(x) for x in others], 0, [weight(x) for x in others]
                )
        found = conditionals._excess(
            events.layout, tables.log_weights, blocks, np.array(states.T, np.int8, order="C"), 0, 20
        )
        assert found == pytest.approx(expected, abs=1e-12)


def test_coin_flips_on_a_grid_that_is_too_wide():
    model, rng = ising(40, 0.25, np.random.default_rng(0)), np.random.default_rng(0)
    verdict = bridge.judge(model, None, {v: rng.integers(2, size=(4, 1000)) for v in range(1600)})
    assert (verdict.status, verdict.max_error) == ("disagrees", None)


def test_the_wrong_table_is_named():
    rng = np.random.default_rng(0)
    model = ising(6, 0.25, rng)
    wrong = bridge.MarkovNetwork(model.variables, [*model.factors, ((14, 15), [[1.5, 1], [1, 1.5]])])
    verdict = bridge.judge(model, None, bridge.sample(wrong, 10_000, seed=0), **NO_EXACT)
    assert (verdict.status, set(verdict.blamed)) == ("disagrees", {14, 15})


def test_variables_that_a_logical_table_ties_are_tested_together():
    model, evidence = asia()
    assert bridge.judge(model, evidence, bridge.sample(model, 10_000, evidence, seed=0), **NO_EXACT).status == "passes"
    one_mode = bridge.sample(model, 10_000, {**evidence, "either": "no"}, seed=0)
    assert bridge.judge(model, evidence, one_mode, **NO_EXACT).status == "disagrees"
    slow = bridge.judge(model, evidence, one_mode.loc[np.repeat(np.arange(5000), 4)], **NO_EXACT)
    assert slow.status == "unconverged"
    assert "trapped" in slow.reason


@pytest.mark.parametrize(
    ("change", "words", "blamed"),
    [
        (lambda x: x, "missed mode", ""),
        (lambda x: x + np.array([0, 0, 1000, 0]), "c lie too high", "c"),
        (lambda x: x * [1, 0.8, 1, 1], "b are spread too narrowly", "b"),
        (lambda x: x[..., [0, 1, 2, 0]] * [0, 0, 0, 0.3] + x * [1, 1, 1, 0.954], "dependence", "ad"),
    ],
)
def test_continuous_faults_are_named(change, words, blamed):
    model = bridge.Density(lambda a, b, c, d: -(a**2 + b**2 + c**2 + d**2) / 2, dict.fromkeys("abcd", (None, None)))
    values = change(np.random.default_rng(0).normal(size=(4, 1000, 4)))
    verdict = bridge.judge(model, None, dict(zip("abcd", np.moveaxis(values, 2, 0), strict=True)))
    assert (verdict.status, set(verdict.blamed)) == ("disagrees" if blamed else "passes", set(blamed))
    assert words in verdict.reason


def test_a_jump_in_the_density_is_seen_though_the_gradient_is_blind_to_it():
    model = bridge.Density(lambda *x: sum((each > 0.5) * np.log(3) for each in x), dict.fromkeys("abcd", (0, 1)))
    uniform = np.random.default_rng(0).random((4, 4, 1000))
    right = np.interp(uniform, [0, 0.25, 1], [0, 0.5, 1])
    right[0, 0, 0] = uniform[0, 0, 0] = 0  # as after rounding
    verdicts = [bridge.judge(model, None, dict(zip("abcd", draws, strict=True))) for draws in (right, uniform)]
    assert [verdict.status for verdict in verdicts] == ["passes", "disagrees"]


def test_a_shift_along_a_narrow_ridge_is_found():
    covariance = np.array([[1, 0.9999], [0.9999, 1]])
    problem = bridge.GaussianField(["x", "y"], [0, 0], np.linalg.inv(covariance)).given()
    values = np.random.default_rng(0).multivariate_normal([0, 0], covariance, (4, 1000))
    assert [study.status(problem, values + shift) for shift in (0, 0.2)] == ["passes", "disagrees"]


def test_the_non_centred_eight_schools_pass():
    effects, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with using_pytensor():
        import pymc as pm

        with pm.Model() as model:
            means = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
            pm.Normal("y", pm.Deterministic("theta", means), errors, observed=effects)
            trace = pm.sample(500, tune=500, chains=4, cores=1, target_accept=0.95, random_seed=0, progressbar=False)
    assert bridge.judge(model, None, trace).status == "passes"
    draws = {name: trace["posterior"][name].values for name in ("mu", "tau", "z")}
    verdict = bridge.judge(model, None, draws | {"z": 0.7 * draws["z"]})
    assert verdict.status == "disagrees"
    assert "z[" in verdict.reason
