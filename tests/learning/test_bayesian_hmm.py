"""NUTS and ADVI on an HMM's parameters."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bridge
from bridge.engines.pymc import driver
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.learning.hmm.log_posterior import LogPosterior
from bridge.learning.hmm.parameters import Priors, parts_of, relabelled, with_parts
from tests.chain_cases import random_hmm, with_gaps
from tests.real_files import DATA, needs_data

TWO = bridge.HMM([0, 1], [0.5, 0.5], [[0.5, 0.5]] * 2, bridge.Gaussian([9, 2], [1, 1]))


def log_prior(parts, priors):
    """From SciPy's densities, with the Jacobian of taking logs."""
    total = 0.0
    for part, free in priors.free.items():
        values = parts[part]
        if part in priors.concentrations:
            for row, marked, alphas in zip(
                *map(np.atleast_2d, (values, free, priors.concentrations[part])), strict=True
            ):
                total += (
                    stats.dirichlet.logpdf(row[marked], alphas[marked]) + np.log(row[marked]).sum()
                    if marked.any()
                    else 0
                )
            continue
        values, mean, sd = values[free], priors.numeric[part].centre[free], priors.numeric[part].spread[free]
        if part.endswith("means"):
            total += stats.norm.logpdf(values, mean, sd).sum()
        else:
            total += (stats.gamma.logpdf(values, (mean / sd) ** 2, scale=sd**2 / mean) + np.log(values)).sum()
    return total


@pytest.mark.parametrize("kind", ["categorical", "poisson", "gaussian", "diagonal", "mixed"])
@pytest.mark.parametrize("seed", range(3))
def test_the_log_posterior_and_its_gradient(kind, seed):
    rng = np.random.default_rng(seed)
    model = random_hmm(rng, 3, "poisson" if kind == "mixed" else kind, zeros=0.25)
    if kind == "mixed":
        families = {each: random_hmm(rng, 3, each, zeros=0.25).emissions for each in ("categorical", "gaussian")}
        model = replace(model, emissions=bridge.Mixed(families | {"count": bridge.Poisson([1, 0, 7])}))
    drawn = bridge.sample(model, 2, steps=12, seed=0)
    data = [
        bridge.Observed(with_gaps(rng, y), {3: s[3]}) for y, s in zip(drawn.observations, drawn.states, strict=True)
    ]
    problem = BaumWelch(model, data, (), 0.5)
    priors = Priors(problem, {})
    density = LogPosterior(priors, model)
    assert density.size == problem.parameters
    points = rng.normal(size=(2, density.size))
    slopes = [(density(points[0] + h)[0] - density(points[0] - h)[0]) / 2e-5 for h in 1e-5 * np.eye(density.size)]
    assert density(points[0])[1] == approx(slopes, abs=1e-6)
    expected = [
        bridge.infer_many(with_parts(model, parts), data).log_z.sum() + log_prior(parts, priors)
        for parts in map(density.parts, points)
    ]
    assert density(points[0])[0] - density(points[1])[0] == approx(expected[0] - expected[1], abs=1e-9)
    assert density(points[0] * 1e6)[0] < -1e5


@needs_data
def test_nuts_meets_the_published_posterior_means():
    y = json.loads((DATA / "sequences" / "hmm_example.json").read_text())["y"]
    # The template has the states the other way round from the priors, which must prevail.
    options = {"fixed": ["start", "covariances"], "priors": {"means": ([3, 10], 1)}, "chains": 2, "draws": 700}
    fitted = bridge.fit(TWO, [y], method="nuts", tune=300, seed=0, **options)
    assert fitted.converged
    published = {"means[0]": 3.0215, "means[1]": 8.8273, "transitions[0, 0]": 0.6666, "transitions[1, 1]": 0.9269}
    for name, mean in published.items():
        row = fitted.to_frame().loc[name]
        assert abs(row["mean"] - mean) < 3 * row["mcse"]
        assert fitted.trace["posterior"][name].shape == (2, 700)
    assert fitted.model.emissions.means == approx([3.0215, 8.8273], abs=0.03)
    assert fitted.model.emissions.covariances.tolist() == [1, 1]


def test_a_short_run_is_in_doubt():
    fitted = bridge.fit(TWO, [2.0, 9.5, 8.1, 1.2], method="nuts", chains=2, draws=20, tune=30, restarts=0, seed=0)
    assert not fitted.converged


@pytest.mark.parametrize(("given", "share"), [({}, 0.5), ({"means": ([9, 2], 5)}, 0.0)])
def test_switched_labels_are_put_back_only_where_the_states_are_alike(given, share):
    reference = parts_of(TWO) | {"transitions": np.array([[0.9, 0.1], [0.3, 0.7]])}
    switched = relabelled(reference, [1, 0])
    draws = {part: np.array([[reference[part]], [switched[part]]]) for part in reference}
    priors = Priors(BaumWelch(TWO, [[2.0, 9.0]], (), 0), given)
    assert priors.align(draws, reference) == share
    assert np.array_equal(draws["transitions"][1, 0], (reference if share else switched)["transitions"])


def test_a_method_that_does_not_apply_keeps_the_others():
    model = random_hmm(np.random.default_rng(0), 2, "full")
    result = bridge.compare_fits(model, bridge.sample(model, 1, steps=60, seed=0).observations, restarts=0)
    assert list(result.fits) == ["em"] and "diagonal" in result.failures["nuts"]
    assert result.to_frame().loc["means[s1, 2]", "em"] == result.fits["em"].model.emissions.means[1, 2]


def test_a_small_posterior_equals_its_closed_form_and_gives_its_draws_as_models():
    """One state, so the rate's posterior is a gamma: shape 4 + 12, and rate 2 + 3."""
    template = bridge.HMM(["only"], [1], [[1]], bridge.Poisson([1]))
    options = {"priors": {"rates": (2, 1)}, "chains": 2, "draws": 600, "tune": 100, "restarts": 0, "seed": 0}
    fitted = bridge.fit(template, [[3, 4, 5]], method="nuts", **options)
    assert fitted.to_frame().loc["rates[only]", ["mean", "sd"]].tolist() == approx([16 / 5, 4 / 5], abs=0.1)
    rates = [model.emissions.rates[0] for model in fitted.posterior_models(10**6)]
    assert rates == fitted.trace["posterior"]["rates[only]"].values.ravel().tolist()
    assert len(fitted.posterior_models()) == 200


@pytest.mark.parametrize(("divergent", "doubted"), [(0, False), (1, True)])
def test_divergences_are_in_the_trace_and_have_the_limit_of_a_density(divergent, doubted, monkeypatch):
    def sample(*arguments, **options):
        trace = pymc_sample(*arguments, **options)
        trace["sample_stats"]["diverging"].values[:] = np.arange(120) < divergent  # between 0.1% and 1%
        return trace

    pymc_sample = driver.pymc_sample
    monkeypatch.setattr(driver, "pymc_sample", sample)
    options = {"fixed": ["start", "transitions", "covariances"], "chains": 1, "draws": 120, "tune": 20, "restarts": 0}
    fitted = bridge.fit(TWO, [2.0, 9.5, 8.1, 1.2], method="nuts", seed=0, **options)
    assert ("0.8% of the trajectories diverged" in fitted.doubt) == doubted
    assert fitted.trace["sample_stats"]["diverging"].values.sum() == divergent
    assert fitted.trace["sample_stats"]["energy"].shape == (1, 120)


@pytest.mark.parametrize("method", ["nuts", "advi"])
def test_ctrl_c_ends_the_fit_within_one_draw(method, monkeypatch):
    calls, evaluate = [], LogPosterior.__call__

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 50:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(LogPosterior, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bridge.fit(TWO, [2.0, 9.5, 8.1, 1.2], method=method, restarts=0, seed=0)
    assert len(calls) < 120


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"draws": 10**6, "memory_limit": 1e8}, bridge.TooLarge, "Take fewer"),
        ({"priors": {"rates": (1, 1)}}, bridge.OptionError, "sds"),
        ({"priors": {"sds": (-1, 1)}}, bridge.OptionError, "both above 0"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        bridge.fit(TWO, [2.0, 9.5, 8.1, 1.2], method="nuts", **options)


def test_a_prior_with_labels_follows_the_states():
    model = bridge.HMM(["low", "high"], [0.5, 0.5], np.full((2, 2), 0.5), bridge.Poisson([3, 20]))
    priors = Priors(BaumWelch(model, [[3, 20]], (), 0), {"rates": (pd.Series({"high": 20, "low": 3}), 1)})
    assert priors.numeric["rates"].centre.tolist() == [[3], [20]]


def test_the_em_fit_in_a_comparison_leaves_room_for_another_start():
    data = [[0.1, -0.3, 0.2, 5.1, 4.8, 5.3, 0.0, 0.4, 4.9, 5.2]]
    alone = bridge.fit(TWO, data, seed=0)
    beside = bridge.compare_fits(TWO, data, methods=["em", "nuts"], seed=0, chains=1, draws=5, tune=5).fits["em"]
    assert beside.model.start.min() > 0.1
    assert (beside.model.start, beside.log_likelihood) == (approx(alone.model.start), approx(alone.log_likelihood))
