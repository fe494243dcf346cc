"""Densities, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import special, stats

import bridge
from bridge.core.quiet import quiet
from tests.random_models import seeds

with quiet():
    import pymc as pm

log, exp, switch = pm.math.log, pm.math.exp, pm.math.switch
LINE, POSITIVE = (None, None), (0, math.inf)
PLANE = {"x": LINE, "y": LINE}


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - math.log(sd * math.sqrt(2 * math.pi))


def far_pair(x, y, z):
    near = normal(x, 0, 1) + normal(y, 0, 1) + normal(z, 0, 1)
    return pm.math.logaddexp(near, normal(x, 300, 0.01) + normal(y, -40, 0.1) + normal(z, 7, 0.01))


NOTCHED = [(1 - 0.56**k + 0.55**k) / k / 0.99 for k in (2, 3)]  # E[x] and E[x^2]

# The log density, its bounds, and then Z and the mean and variance of x.
KNOWN = {
    "far and narrow": (lambda x: normal(x, 1e6, 0.01), {"x": LINE}, 1, 1e6, 1e-4),
    "a far, narrow second mode": (
        lambda x: pm.math.logaddexp(normal(x, 0, 1), normal(x, 1000, 0.01)),
        *({"x": LINE}, 2, 500, 250_000.50005),
    ),
    "modes that underflow": (
        lambda x: log(0.5 * exp(normal(x, -50, 0.1)) + 0.5 * exp(normal(x, 50, 0.1))),
        *({"x": (-100, 100)}, 1, 0, 2500.01),
    ),
    "poles at both bounds": (lambda x: -log(x * (1 - x)) / 2, {"x": (0, 1)}, math.pi, 0.5, 1 / 8),
    "constant": (lambda x: 0, {"x": (2, 5)}, 3, 3.5, 0.75),
    "upper bound only": (lambda x: x, {"x": (None, 0)}, 1, -1, 1),
    "a PyMC distribution": (lambda x: pm.logp(pm.Gamma.dist(0.3, 2), x), {"x": POSITIVE}, 1, 0.15, 0.075),
    "softplus": (lambda x: -x - 2 * log(1 + exp(-x)), {"x": LINE}, 1, 0, math.pi**2 / 3),
    "heavy tails": (lambda x: -2 * log(1 + x**2 / 3), {"x": LINE}, math.sqrt(3) * math.pi / 2, 0, 3),
    "a kink": (lambda x: -abs(x - 1), {"x": LINE}, 2, 1, 2),
    "a thin slab": (lambda x: switch((x > 77) & (x < 77.001), 0, -np.inf), {"x": LINE}, 1e-3, 77.0005, 1e-6 / 12),
    "a ridge": (lambda x, y: normal(x, 0, 1) + normal(y, x, 0.001), PLANE, 1, 0, 1),
    "a funnel": (lambda y, x: normal(y, 0, 3) + normal(x * exp(-y / 2), 0, 1) - y / 2, PLANE, 1, 0, math.exp(4.5)),
    "a ring": (lambda x, y: normal(pm.math.sqrt(x**2 + y**2), 5, 0.05), PLANE, 10 * math.pi, 0, 12.50375),
    "a banana": (lambda x, y: normal(x, 1, 3) + normal(y, x**2, 0.5), PLANE, 1, 1, 9),
    "a notch": (
        lambda x: switch((x > 0.55) & (x < 0.56), -np.inf, 0),
        *({"x": (0, 1)}, 0.99, NOTCHED[0], NOTCHED[1] - NOTCHED[0] ** 2),
    ),
    "two modes in three dimensions": (far_pair, PLANE | {"z": LINE}, 2, 150, 22_500.50005),
}

GAMMA = bridge.Density(lambda x: 2 * log(x) - x, {"x": POSITIVE})


@pytest.mark.parametrize("name", KNOWN)
def test_quadrature_matches_closed_forms(name):
    log_density, bounds, z, mean, variance = KNOWN[name]
    answer, sd = bridge.infer(bridge.Density(log_density, bounds)), math.sqrt(variance)
    assert answer.doubt is None
    assert answer["x"] == pytest.approx((mean, sd), rel=0, abs=1e-7 * sd)
    assert answer.log_z == pytest.approx(math.log(z), abs=1e-7)


@pytest.mark.parametrize(
    ("log_density", "bounds", "words"),
    [
        (lambda x: -log(1 + x**2), LINE, "tails are too heavy"),
        (lambda x: 0 * x, LINE, "does not fall off"),
        (lambda x: x**2, LINE, "does not fall off"),
        (lambda x: -log(x), (0, 1), "does not fall off"),
        (lambda x: -0.9 * log(1 - x), (0, 1), "closer to the bound x = 1 "),
        (lambda x: -((x - 3) ** 2), (-1e16, 1e16), "write None for a bound"),
        (lambda x: -np.inf, LINE, "no point of positive density"),
    ],
)
def test_quadrature_refuses_what_has_no_moments(log_density, bounds, words):
    with pytest.raises(bridge.BridgeError, match=words):
        bridge.infer(bridge.Density(log_density, {"x": bounds}))


@given(seeds)
@settings(max_examples=8)
def test_quadrature_finds_every_component_of_a_mixture(seed):
    rng = np.random.default_rng(seed)
    means, sds = rng.normal(size=3) * 10 ** rng.uniform(0, 4, 3), 10 ** rng.uniform(-3, 1, 3)
    model = bridge.Density(
        lambda x: log(sum(exp(normal(x, *each)) for each in zip(means, sds, strict=True))), {"x": (-1e5, None)}
    )
    answer, sd = bridge.infer(model), math.sqrt(means.var() + (sds**2).mean())
    assert answer["x"] == pytest.approx((means.mean(), sd), abs=1e-6 * sd)
    assert answer.log_z == pytest.approx(math.log(3), abs=1e-6)


@pytest.mark.parametrize(("a", "b", "low", "high"), [(0.3, 0.3, 0, 1), (0.05, 0.35, 0, 7), (0.4, 0.32, -3, 2)])
def test_steep_poles_at_the_bounds(a, b, low, high):
    model = bridge.Density(lambda x: (a - 1) * log(x - low) + (b - 1) * log(high - x), {"x": (low, high)})
    answer, beta = bridge.infer(model), stats.beta(a, b, low, high - low)
    assert answer.doubt is None
    assert answer["x"] == pytest.approx((beta.mean(), beta.std()), abs=1e-4 * beta.std())


def test_a_pole_at_an_upper_bound():
    answer = bridge.infer(bridge.Density(lambda x: -0.6 * log(1 - x), {"x": (0, 1)}))
    assert answer["x"] == pytest.approx((stats.beta.mean(1, 0.4), stats.beta.std(1, 0.4)), abs=1e-6)


def test_a_gap_that_the_nodes_miss_is_a_doubt():
    def gapped(x, y, z):
        return switch((x > 0.55) & (x < 0.6), -np.inf, -(x**2 + y**2 + z**2) / 2)

    answer = bridge.infer(bridge.Density(gapped, PLANE | {"z": LINE}))
    log_z = math.log((2 * math.pi) ** 1.5 * (1 - stats.norm.cdf(0.6) + stats.norm.cdf(0.55)))
    assert "did not settle" in answer.doubt
    assert answer.log_z == pytest.approx(log_z, abs=0.03)


@pytest.mark.parametrize(("low", "width"), [(0.3, 0.15), (-1.53, 0.1), (1.2, 0.01), (3.01, 0.01)])
def test_the_chance_of_a_short_interval(low, width):
    found = bridge.expect(bridge.GaussianField(["x"], [0], [[1]]), lambda x: low < x["x"] < low + width)
    assert found.doubt is None
    assert found.value == pytest.approx(stats.norm.cdf(low + width) - stats.norm.cdf(low), rel=1e-6)


def test_what_does_not_exist_gets_no_plain_number():
    assert bridge.expect(bridge.Density(lambda x: -log(1 + x**2), {"x": LINE}), lambda x: x["x"]).doubt
    funnel = bridge.Density(lambda m, s: -log(s) - (m - 1) ** 2 / 2 / s**2 - s, {"m": LINE, "s": POSITIVE})
    for model in (funnel, bridge.Density(lambda x: -1 / x, {"x": POSITIVE})):
        with pytest.raises(bridge.NotApplicable, match="no highest point"):
            bridge.most_probable(model)
    assert bridge.most_probable(bridge.Density(lambda x: -1e3 * x, {"x": (0, 1e9)})).states["x"] < 1e-12


def test_draws_that_are_ruled_out_or_move_in_lockstep_disagree():
    x, y = np.random.default_rng(0).normal(size=(2, 4, 5000))
    field = bridge.GaussianField(["x", "y"], [0, 0], np.eye(2))
    gapped = bridge.Density(lambda x: switch(abs(x - 1) < 1e-3, -np.inf, -(x**2) / 2), {"x": LINE})
    assert bridge.judge(field, {"y": 5}, {"x": x, "y": np.full_like(y, 5)}).status == "agrees"
    for model, evidence, draws, words in (
        (field, {"y": 5}, {"x": x, "y": y}, "observed value"),
        (field, None, {"x": x, "y": x}, "correlation of x and y"),
        (gapped, None, {"x": x}, "density is zero"),
    ):
        verdict = bridge.judge(model, evidence, draws)
        assert verdict.status == "disagrees" and words in verdict.reason


def test_an_undefined_region_is_a_doubt():
    assert "undefined" in bridge.infer(bridge.Density(lambda x: log(x) - x, {"x": LINE})).doubt


def test_the_unconstrained_density_has_its_jacobian_and_gradient():
    model = bridge.Density(
        lambda p, up, down, x, seen: 2 * log(p) + log(1 - p) - up * seen + down - (x - p) ** 2,
        {"p": (0, 1), "up": (2, None), "down": (None, 1), "x": LINE, "seen": LINE},
    )
    problem, y = model.given({"seen": 3}), np.random.default_rng(0).normal(size=(6, 4))

    def by_hand(y):
        p, up, down = special.expit(y[:, 0]), 2 + np.exp(y[:, 1]), 1 - np.exp(y[:, 2])
        return 3 * np.log(p) + 2 * np.log(1 - p) - 3 * up + y[:, 1] + down + y[:, 2] - (y[:, 3] - p) ** 2

    logs, gradients = problem.unconstrained_density(y)
    differences = [(by_hand(y + step) - by_hand(y - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert logs == pytest.approx(by_hand(y))
    assert gradients == pytest.approx(np.transpose(differences), abs=1e-6)
    assert problem.to_unconstrained(problem.to_constrained(y)) == pytest.approx(y)
    assert problem.unconstrained_names == ["logit(p)", "log(up)", "log(down)", "x"]


def test_evidence_fixes_arguments():
    model = bridge.Density(lambda a, b: normal(a, 0, 1) + normal(b, a, 1), {"x": LINE, "y": (-9, 9)})
    answer = bridge.infer(model, {"y": 2})
    assert answer.to_numpy() == pytest.approx(np.array([[1, math.sqrt(0.5)], [2, 0]]))
    assert answer.log_z == pytest.approx(stats.norm.logpdf(2, 0, math.sqrt(2)))
    with pytest.raises(bridge.ImpossibleEvidence, match="outside its bounds"):
        bridge.infer(model, {"y": 10})


def test_beyond_three_variables_samplers_pass():
    model = bridge.Density(lambda *x: -sum(each**2 for each in x), dict.fromkeys("wxyz", LINE))
    verdicts = bridge.compare(model, methods=["exact", "single-site"], draws=1000, seed=0).verdicts
    assert [verdict.status for verdict in verdicts.values()] == ["skipped", "passes"]


def test_the_mode_is_that_of_the_variables_themselves():
    best = bridge.most_probable(GAMMA)
    assert (best.states["x"], best.log_weight) == pytest.approx((2, math.log(4) - 2))
    assert bridge.most_probable(bridge.Density(lambda x: -x, {"x": POSITIVE})).states["x"] == pytest.approx(0, abs=1e-9)
    with pytest.raises(bridge.NotApplicable, match="no highest point"):
        bridge.most_probable(bridge.Density(lambda x: -log(x) / 2 - x, {"x": POSITIVE}))


def test_independent_draws_follow_the_density():
    assert stats.kstest(bridge.sample(GAMMA, 50_000, seed=0)["x"], stats.gamma(3).cdf).pvalue > 0.01


def test_exact_expectations():
    assert bridge.expect(GAMMA, lambda x: x["x"] > 4).value == pytest.approx(stats.gamma(3).sf(4), abs=1e-8)
    assert bridge.expect(GAMMA, lambda x: x["x"] - 3).value == pytest.approx(0, abs=1e-8)
    assert bridge.expect(GAMMA, lambda x: math.exp(x["x"])).doubt  # it is infinite


@pytest.mark.parametrize(("hastings", "status"), [(True, "agrees"), (False, "disagrees")])
def test_an_asymmetric_proposal_needs_its_hastings_term(hastings, status):
    def scale(state, rng):
        step = rng.normal(0, 1.3)
        return {"x": state["x"] * math.exp(step)}, step * hastings

    result = bridge.compare(GAMMA, methods="metropolis", proposal=scale, max_draws=20_000 if hastings else 4000, seed=0)
    assert result.verdicts["metropolis"].status == status


def test_nuts_follows_a_bounded_density():
    answer = bridge.infer(GAMMA, method="nuts", chains=2, draws=2000, seed=0)
    assert answer.doubt is None
    assert abs(answer["x"].mean - 3) < 4 * answer.marginals.standard_errors[0] < 0.4
    assert answer["x"].sd == pytest.approx(math.sqrt(3), rel=0.15)


def test_advi_fits_the_best_log_normal():
    answer = bridge.infer(GAMMA, method="advi", seed=0)  # log x has variance 1 / 3, and the mean is exact
    assert answer.doubt is None
    assert answer["x"] == pytest.approx((3, 3 * math.sqrt(math.expm1(1 / 3))), rel=0.04)


def test_an_overflow_in_advi_loses_no_answer():
    cliff = bridge.Density(lambda x: -(x**2) / 2 - exp(1e4 * (x - 1)), {"x": LINE})
    result = bridge.compare(cliff, methods=["exact", "advi"], seed=0)
    assert result.verdicts["advi"].status == "unconverged"
    assert "overflowed" in result.verdicts["advi"].reason
    assert result.answers["exact"]["x"].mean == pytest.approx(stats.truncnorm(-np.inf, 1).mean(), abs=1e-3)


def test_chains_reach_a_far_narrow_mode():
    model = bridge.Density(*KNOWN["far and narrow"][:2])
    answer = bridge.infer(model, method="single-site", draws=1000, seed=0)
    assert answer.doubt is None
    assert answer["x"] == pytest.approx((1e6, 0.01), rel=0, abs=0.0015)


def test_the_same_seed_gives_the_same_draws():
    one, other = (bridge.infer(GAMMA, method="metropolis", draws=20, seed=1) for _ in range(2))
    assert one["x"] == other["x"]


def test_to_pymc_names_the_variables():
    assert [variable.name for variable in bridge.to_pymc(GAMMA).free_RVs] == ["x"]
    with pytest.raises(bridge.NotApplicable, match="Rename"):
        bridge.to_pymc(bridge.Density(lambda x: -x, {"m/s": POSITIVE}))


@pytest.mark.parametrize(
    ("log_density", "bounds", "words"),
    [
        (lambda x: math.exp(x), {"x": LINE}, "pymc.math.exp"),
        (lambda x: 0 if x > 0 else -1, {"x": LINE}, "switch"),
        (lambda x: x, PLANE, "one argument for each"),
        (lambda x: x * np.ones(3), {"x": LINE}, "Sum its terms"),
        (lambda x: None, {"x": LINE}, "return a number"),
        (lambda x: x, {"x": (1, 0)}, "low below high"),
        (lambda x: x, {"x": 1}, "low below high"),
        (lambda x: x, ["x"], "mapping"),
        ("-x**2", {"x": LINE}, "function"),
    ],
)
def test_bad_densities(log_density, bounds, words):
    with pytest.raises(bridge.ModelError, match=words):
        bridge.Density(log_density, bounds)


@pytest.mark.parametrize(
    "proposal", [1.5, lambda x: x, lambda x, rng: x, lambda x, rng: ({"y": 1}, 0), lambda x, rng: ({"x": ""}, 0)]
)
def test_bad_proposals(proposal):
    with pytest.raises(bridge.OptionError, match="proposal"):
        bridge.infer(GAMMA, method="metropolis", proposal=proposal)
