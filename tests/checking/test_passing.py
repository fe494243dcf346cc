"""What passes without an exact answer, what must not, and the advice that it then gets."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import bridge
from benchmarks import without_reference as study
from benchmarks.networks import ising
from bridge.core import clock
from bridge.core.quiet import using_pytensor
from bridge.engines.builtin.quadrature.surface import Surface
from tests.checking.test_compare import tamper  # noqa: F401

with using_pytensor():
    import pymc as pm

    from benchmarks import pymc_models

LINE = (None, None)
NO_EXACT = {"time_limit": 0}


def rare_fault(chance):
    tables = {"fault": [1 - chance, chance], "lamp": np.eye(2)}
    return bridge.BayesianNetwork({"fault": ["no", "yes"], "lamp": ["off", "on"]}, {"lamp": ["fault"]}, tables)


@pytest.mark.parametrize(("chance", "status"), [(0.005, "biased"), (0.0012, "biased"), (0.0005, "agrees")])
def test_a_rare_state_is_judged_by_its_ratio(chance, status):
    verdict = bridge.compare(rare_fault(chance), None, ["mean-field"], seed=0).verdicts["mean-field"]
    assert (verdict.status, verdict.blamed) == (status, {"fault": "yes"} if status == "biased" else {})


def test_a_rare_state_is_also_judged_against_a_sampler(tamper):  # noqa: F811
    tamper("mean-field", lambda answer: replace(answer, doubt=None))
    verdicts = bridge.compare(rare_fault(0.008), None, ["gibbs", "mean-field"], seed=0, **NO_EXACT).verdicts
    assert (verdicts["mean-field"].status, verdicts["mean-field"].against) == ("biased", "gibbs")


def centred_schools():
    with using_pytensor(), pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model


def test_the_centred_eight_schools():
    verdicts = bridge.compare(centred_schools(), None, ["nuts", "advi"], seed=0, chains=2, draws=300).verdicts
    assert [verdict.status for verdict in verdicts.values()] == ["unconverged", "biased"]
    assert verdicts["nuts"].blamed == {"tau": None}
    for words in ("funnel: where tau is small", "'theta'", "non-centred"):
        assert words in verdicts["nuts"].reason
    assert "Pareto k" in verdicts["advi"].reason


def test_chains_that_look_healthy_in_a_funnel_do_not_pass():
    neal = bridge.Density(lambda v, x: -(v**2) / 8 - v - x**2 * np.exp(-2 * v) / 2, {"v": LINE, "x": LINE})
    v, z = np.random.default_rng(0).normal(size=(2, 4, 2000))
    trace = {"posterior": {"v": 2 * v, "x": np.exp(2 * v) * z}, "sample_stats": {"diverging": v < -3.4}}
    verdict = bridge.judge(neal, None, trace, **NO_EXACT)
    assert (verdict.status, verdict.blamed) == ("unconverged", {"v": None})
    assert bridge.judge(neal, None, trace["posterior"], **NO_EXACT).status == "passes"


def test_modes_that_are_relabellings():
    rng = np.random.default_rng(0)
    y = rng.normal([-6, 0, 6], size=(30, 3))
    with using_pytensor(), pm.Model() as model:
        pm.NormalMixture("y", np.ones(3) / 3, pm.Normal("mu", 0, 20, shape=3), 1, observed=y.ravel())
    one_order = rng.normal(y.mean(axis=0), 30**-0.5, (4, 500, 3))
    two_orders = np.concatenate([one_order[:2], one_order[2:, :, ::-1]])
    swapped = bridge.Density(
        lambda a, b: pm.math.logaddexp(-(a**2 + (b - 9) ** 2) / 2, -(b**2 + (a - 9) ** 2) / 2), {"a": LINE, "b": LINE}
    )
    pair = {"a": rng.normal(0, 1, (4, 500)), "b": rng.normal(9, 1, (4, 500))}
    for given, draws in ((model, {"mu": one_order}), (model, {"mu": two_orders}), (swapped, pair)):
        verdict = bridge.judge(given, None, draws, **NO_EXACT)
        assert verdict.status == "unconverged"
        assert "labels switch" in verdict.reason and "ordered" in verdict.reason
        assert "draws a chain" not in verdict.reason


@pytest.mark.parametrize(
    ("share", "status"), [(0.3, "passes"), (0, "unconverged"), (1, "unconverged"), (0.5, "unconverged")]
)
def test_draws_must_give_each_mode_its_weight(share, status):
    def log_density(a, b, c, d):
        peaks = np.log(0.7) - a**2 / 2, np.log(0.3 / 2) - (a - 30) ** 2 / 8
        return pm.math.logaddexp(*peaks) - (b**2 + c**2 + d**2) / 2

    rng = np.random.default_rng(0)
    draws = dict(zip("abcd", rng.normal(size=(4, 4, 500)), strict=True))
    draws["a"] = np.where(rng.random((4, 500)) < share, 30 + 2 * draws["a"], draws["a"])
    verdict = bridge.judge(bridge.Density(log_density, dict.fromkeys("abcd", LINE)), None, draws)
    assert verdict.status == status
    assert ("more than one mode" in verdict.reason) == (status != "passes")


@pytest.mark.parametrize("sign", [1, -1])
def test_discrete_draws_that_miss_a_mode_do_not_pass(sign):
    edges = [scope for scope, _ in ising(7, 0, np.random.default_rng(0)).factors if len(scope) == 2]
    grid = bridge.MarkovNetwork({v: [0, 1] for v in range(49)}, [(e, np.exp(1.5 * sign * np.eye(2))) for e in edges])
    frame = bridge.sample(grid, 8000, seed=0)
    assert bridge.judge(grid, None, frame, **NO_EXACT).status == "passes"
    one_mode = frame[frame[list(range(0, 49, 2))].mean(axis=1) > 0.5]
    verdict = bridge.judge(grid, None, one_mode, **NO_EXACT)
    assert verdict.status == "unconverged"
    assert "second mode" in verdict.reason


@pytest.mark.parametrize("bounds", [(0, None), (-1, 1)])
def test_draws_that_are_clipped_at_a_bound_disagree(bounds):
    model = bridge.Density(lambda *x: -sum(each**2 for each in x) / 2, dict.fromkeys("abcd", bounds))
    draws = np.random.default_rng(0).normal(0, 2, (4, 4, 500)).clip(*bounds)
    verdict = bridge.judge(model, None, dict(zip("abcd", draws, strict=True)))
    assert verdict.status == "disagrees"
    assert "exactly on its bound" in verdict.reason


@pytest.mark.parametrize(("shape", "digits"), [(0.005, None), (1, 2)])
def test_underflow_and_rounding_are_not_taken_for_clipping(shape, digits):
    model = bridge.Density(lambda x: (shape - 1) * np.log(x) - x, {"x": (0, None)})
    draws = np.random.default_rng(0).gamma(shape, size=(4, 2000))
    assert bridge.judge(model, None, {"x": draws.round(digits) if digits else draws}, **NO_EXACT).status == "unchecked"


def test_a_passing_reason_gives_the_error_that_is_ruled_out():
    family = study.regression(np.random.default_rng(0))
    values = family.draw(np.random.default_rng(1).normal(size=(4, 300, 6)))
    verdict = bridge.judge(
        family.problem.spec, None, dict(zip(family.problem.names, values.T.swapaxes(1, 2), strict=True))
    )
    assert verdict.status == "passes"
    assert f"above about {2 * verdict.threshold:.2g} sd" in verdict.reason


def process(rng):
    x = np.linspace(0, 10, 40)[:, None]
    with pm.Model() as model:
        kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("length", 6, 3))
        y = rng.normal(np.sin(x[:, 0]), 0.3)
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x, y, sigma=pm.HalfNormal("noise", 1))
    return model


@pytest.mark.parametrize("make", [pymc_models.logistic, process])
def test_a_costly_density_gets_a_reference_from_few_points(make, monkeypatch):
    points, original = [], Surface._log_densities
    monkeypatch.setattr(Surface, "_log_densities", lambda surface, x: points.append(len(x)) or original(surface, x))
    with using_pytensor():
        result = bridge.compare(make(np.random.default_rng(0)), None, "exact")
    assert result.reference.profile.error < 2e-3
    assert sum(points) < 30_000


def test_the_lattice_gives_the_posterior_of_a_normal_mean_and_sd():
    y = np.random.default_rng(0).normal(3, 2, 10_000)
    density = bridge.Density(
        lambda m, s: -(len(y) + 1) * np.log(s) - ((m - y) ** 2).sum() / (2 * s**2), {"m": LINE, "s": (0, None)}
    )
    found = bridge.compare(density, None, "exact").reference["m"]
    assert found.mean == pytest.approx(y.mean(), abs=2e-5)
    assert found.sd == pytest.approx(y.std() / np.sqrt(len(y) - 3), rel=1e-3)


@pytest.mark.parametrize("seconds_a_reading", [0.5, 2])
def test_methods_keep_to_a_time_limit_that_their_counts_of_work_cannot_see(seconds_a_reading, monkeypatch):
    """As on a model with `scan`, time passes much faster than the size of the density suggests."""
    readings = itertools.count(step=seconds_a_reading)
    monkeypatch.setattr(clock, "time", SimpleNamespace(thread_time=lambda: next(readings)))
    result = bridge.compare(bridge.Density(lambda x: 2 * np.log(x) - x, {"x": (0, None)}), seed=0)
    for verdict in result.verdicts.values():
        assert verdict.status in ("skipped", "unconverged")
        assert "time_limit" in verdict.reason
    assert next(readings) < 2 * 20 * len(result.verdicts)


def test_a_sampler_stops_between_rounds_when_its_time_is_up():
    answer = bridge.infer(ising(5, 0.6, np.random.default_rng(0)), None, "gibbs", seed=0, blocks=False, time_limit=0)
    assert "to keep within `time_limit`" in answer.notes[0]
