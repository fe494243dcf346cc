"""A user's own PyMC model, against closed forms, published answers and PyMC's own log density."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import bridge
from bridge.core.quiet import quiet
from tests.scenario_runs import run_scenario

with quiet():
    import pymc as pm
    import pytensor.tensor as pt

    from bridge.densities.numpy_graphs import INTERPRETED, unchecked


def built(define, **options):
    with quiet(), pm.Model(**options) as model:
        define()
    return model


def sprinkler():
    rain = pm.Bernoulli("rain", 0.2)
    on = pm.Bernoulli("on", pm.math.switch(rain, 0.01, 0.4))
    pm.Bernoulli("wet", pt.as_tensor([[0.0, 0.8], [0.9, 0.99]])[on, rain])


def counts():
    n = pm.DiscreteUniform("n", 2, 4)
    k = pm.Binomial("k", n, 0.3)
    pm.Truncated("t", pm.Poisson.dist(1.0 + k), lower=1, upper=3)
    pm.Poisson("seen", 0.5 + k, observed=[2, 3])


def vectors():
    z = pm.Bernoulli("z", [0.2, 0.7])
    c = pm.Categorical("c", pt.as_tensor([[0.5, 0.5, 0], [0.1, 0.2, 0.7]])[z])
    pm.Normal("y", pt.as_tensor([[0.0, 1, 2], [1, 1, 3]])[:, c], observed=[[0.3, 2.0], [1.0, 2.5]])
    pm.Potential("tie", 0.4 * pt.eq(z[0], z[1]) - (c**2).sum() / 7 + 1.5)


def far_data():
    pm.Normal("y", 0.001 * pm.Bernoulli("z", 0.5), observed=np.full(3, 40.0))
    pm.Normal("apart", observed=1.0)


def rarely_out_of_range():
    pm.Bernoulli("y", pm.Bernoulli("b", 0.5, shape=8).sum() / 7, observed=1)


def brute_force(model, highest=4):
    """log Z and {element: probabilities of 0, 1, ...}, from PyMC's log density at every state."""
    with quiet(), np.errstate(all="ignore"):
        start = model.initial_point()
        logp = model.compile_fn(unchecked(model.logp()), inputs=model.value_vars, mode=INTERPRETED)
        ends = np.cumsum([value.size for value in start.values()])
        states = np.array(list(itertools.product(range(highest + 1), repeat=ends[-1])))
        logs = []
        for state in states:
            parts = zip(start.items(), np.split(state, ends[:-1]), strict=True)
            try:
                logs.append(logp({name: part.reshape(value.shape) for (name, value), part in parts}))
            except IndexError:
                logs.append(-np.inf)
    weights = special.softmax(logs)
    return special.logsumexp(logs), [np.bincount(column, weights, highest + 1) for column in states.T]


@pytest.mark.parametrize(
    ("define", "highest"), [(sprinkler, 1), (counts, 4), (vectors, 2), (far_data, 1), (rarely_out_of_range, 1)]
)
def test_finite_models_get_exact_answers(define, highest):
    model = built(define)
    log_z, marginals = brute_force(model, highest)
    answer = bridge.infer(model)
    assert answer.log_z == pytest.approx(log_z, abs=1e-6)
    for name, expected in zip(answer, marginals, strict=True):
        assert [dict(answer[name]).get(state, 0) for state in range(highest + 1)] == pytest.approx(expected, abs=1e-6)


def test_a_model_without_data_is_a_bayesian_network():
    network = bridge.from_pymc(built(sprinkler))
    assert network.parents["wet"] == ("rain", "on")
    assert bridge.infer(network, {"wet": 1})["rain"][1] == pytest.approx(0.3577, abs=5e-5)


def test_vectors_fall_apart_into_their_elements():
    count, coupling, data = 80, 0.7, np.linspace(-1, 3, 60)

    def chain():
        spins = 2 * pm.Bernoulli("s", 0.5, shape=count) - 1
        pm.Potential("links", coupling * (spins[:-1] * spins[1:]).sum())

    def mixture():
        z = pm.Categorical("z", [0.3, 0.7], dims="case")
        pm.Normal("y", pt.as_tensor([0.0, 2.0])[z], observed=data)
        pm.Categorical("copy", pt.as_tensor([[0.9, 0.1], [0.2, 0.8]])[z])

    answer = bridge.infer(built(chain), {"s[0]": 1})
    assert answer["s[5]"][1] == pytest.approx((1 + math.tanh(coupling) ** 5) / 2)
    answer = bridge.infer(built(mixture, coords={"case": [f"c{k}" for k in range(60)]}))
    weights = np.array([0.3, 0.7]) * stats.norm.pdf(data[:, None], [0, 2])
    assert answer["z[c7]"][1] == pytest.approx(weights[7, 1] / weights[7].sum())
    assert answer.log_z == pytest.approx(np.log(weights.sum(axis=1)).sum())


@pytest.mark.parametrize(
    ("define", "words"),
    [
        (lambda: pm.Poisson("arrivals", 3), "'arrivals' is discrete"),
        (lambda: pm.Multinomial("votes", 5, [0.5, 0.5]), "'votes' is discrete"),
        (lambda: pm.Censored("cut", pm.Normal.dist(), 0, None), "'cut' is continuous but"),
        (lambda: pm.HurdleGamma("rain", 0.5, 2, 1), "'rain' is continuous but"),
        (lambda: pm.Normal("y", observed=1.0), "no free variables"),
        (lambda: pm.CustomDist("box", random=lambda rng, size: rng.random(size)), "'box' has no fixed log density"),
        (lambda: pm.Normal("y", pm.Bernoulli("z", 0.5, shape=30).sum(), observed=3), "'y' needs a table"),
        (lambda: pm.Potential("odd", 2 * pm.logp(pm.Bernoulli.dist(2 * pm.Bernoulli("z", 0.5)), 1)), "'odd' has a"),
        (lambda: pm.DiscreteUniform("wide", 0, 10**12), "'wide' needs a table"),
    ],
)
def test_other_models_are_refused_by_name(define, words):
    with pytest.raises(bridge.BridgeError, match=words):
        bridge.from_pymc(built(define))


def coin():
    p = pm.Beta("p", 2, 3)
    pm.Binomial("heads", 10, p, observed=7)
    pm.Deterministic("odds", p / (1 - p))


def test_a_small_continuous_model_has_an_exact_answer():
    answer = bridge.infer(built(coin))
    assert answer["p"] == pytest.approx((stats.beta.mean(9, 6), stats.beta.std(9, 6)))
    assert answer["odds"] == pytest.approx((stats.betaprime.mean(9, 6), stats.betaprime.std(9, 6)), rel=1e-6)
    assert answer.log_z == pytest.approx(stats.betabinom.logpmf(7, 10, 2, 3))


def test_quadrature_resolves_deterministics_or_says_why_not():
    def wild():
        x = pm.Normal("x", 0, 4)
        pm.Deterministic("steep", pm.math.exp(x))
        pm.Deterministic("step", x > 1.3)

    answer = bridge.infer(built(wild))
    assert answer.doubt is None
    assert answer["steep"] == pytest.approx((stats.lognorm.mean(4), stats.lognorm.std(4)), rel=1e-6)
    assert answer["step"].mean == pytest.approx(stats.norm.sf(1.3, 0, 4), rel=1e-6)
    assert "tails of rate" in bridge.infer(built(lambda: pm.Deterministic("rate", 1 / pm.Exponential("x", 1)))).doubt
    with pytest.raises(bridge.NotApplicable, match="root is undefined"):
        bridge.infer(built(lambda: pm.Deterministic("root", pm.Normal("x", 1) ** 0.5)))


def test_evidence_observes_whole_free_variables():
    def pair():
        x = pm.Normal("x", pm.Normal("mu"), shape=2)
        pm.Deterministic("total", x.sum())

    model = bridge.from_pymc(built(pair))
    for evidence in ({"x": [1, 2]}, {"x[0]": 1, "x[1]": 2}):
        answer = bridge.infer(model, evidence)
        assert answer.to_numpy() == pytest.approx(np.array([[1, 3**-0.5], [1, 0], [2, 0], [3, 0]]), abs=1e-7)
    for evidence, words in (({"x[0]": 1}, "all elements"), ({"total": 1}, "Deterministic"), ({"x": [1]}, "shape")):
        with pytest.raises(bridge.EvidenceError, match=words):
            bridge.infer(model, evidence)


def test_a_spec_keeps_its_own_data():
    model = built(lambda: pm.Normal("y", pm.Normal("mu", initval=1), pm.HalfNormal("s"), observed=pm.Data("seen", 3.0)))
    spec = bridge.from_pymc(model)
    pm.set_data({"seen": -8.0}, model=model)
    assert [bridge.infer(each, {"s": 1})["mu"].mean for each in (spec, model)] == pytest.approx([1.5, -4])
    with pytest.raises(bridge.ImpossibleEvidence, match="s = -3 lies outside"):
        bridge.infer(spec, {"s": -3})


def test_advi_refuses_an_angle():
    with pytest.raises(bridge.NotApplicable, match="'wind' is an angle"):
        bridge.infer(built(lambda: pm.VonMises("wind", 3, 4)), method="advi")


def constrained():
    weights = pm.Dirichlet("w", [1.0, 2.0, 3.0], dims="kind")
    pm.Uniform("u", 0, pm.Gamma("top", 3, 1))
    pm.Deterministic("rest", 1 - weights[0])


def test_transforms_that_change_the_size_or_depend_on_others():
    problem = bridge.from_pymc(built(constrained, coords={"kind": ["a", "b", "c"]})).given()
    assert list(problem.names) == ["w[a]", "w[b]", "w[c]", "top", "u", "rest"]
    assert problem.unconstrained_names == ["simplex(w)[0]", "simplex(w)[1]", "log(top)", "interval(u)"]
    y = np.random.default_rng(0).normal(size=(5, 4))
    x = problem.to_constrained(y)
    assert problem.to_unconstrained(x) == pytest.approx(y)
    assert problem.filled(x)[:, -1] == pytest.approx(x[:, 1] + x[:, 2])
    expected = stats.dirichlet.logpdf(x[:, :3].T, [1, 2, 3]) + stats.gamma.logpdf(x[:, 3], 3) - np.log(x[:, 3])
    assert problem.log_densities(x) == pytest.approx(expected)
    with pytest.raises(bridge.BridgeError, match="nuts"):
        bridge.infer(built(lambda: pm.Dirichlet("w", [1.0, 2.0])))


def schools():
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    errors, effects = [15.0, 10, 16, 11, 9, 11, 10, 18], [28, 8, -3, 7, -1, 1, 18, 12]
    pm.Normal("y", pm.Deterministic("theta", theta), errors, observed=effects)


def test_pymcs_own_draws_of_the_non_centred_schools_pass():
    model = built(schools)
    with quiet():
        trace = pm.sample(model=model, chains=4, cores=1, random_seed=0, progressbar=False)
    verdict = bridge.judge(model, None, trace)
    assert verdict.status == "passes" or "diverged" in verdict.reason
    draws = {name: trace["posterior"][name].values for name in ("mu", "tau", "z")}
    assert bridge.judge(model, None, draws).status == "passes"
    with pytest.raises(bridge.EvidenceError, match="its own shape"):
        bridge.judge(model, None, draws | {"z": draws["z"][..., :7]})
    assert bridge.judge(model, None, draws | {"z": 0.7 * draws["z"]}).status == "disagrees"


def test_the_eight_schools_scenario():
    found = run_scenario("eight_schools").globals
    assert found["funnel"].verdicts["nuts"].status == "unconverged"
    assert [verdict.status for verdict in found["result"].verdicts.values()] == ["passes", "biased"]
    for name in ("mu", "tau"):
        assert found["result"].answers["nuts"][name] == pytest.approx(found["exact"][name], abs=0.25)


def test_advi_is_biased_on_a_regression_with_an_uncentred_predictor():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(60), rng.normal(size=(60, 4)) + np.array([50, 0, 0, 0])])
    y = x @ [3, 0.5, 1, -1, 0] + rng.normal(size=60)

    def regression():
        slopes = pm.Normal("b", 0, 100, shape=5)
        pm.Normal("y", x @ slopes, 1, observed=y)
        pm.Deterministic("gap", slopes[2] - slopes[3])
        pm.Deterministic("many", slopes[0] * np.ones(5000))

    result = bridge.compare(built(regression), methods=["nuts", "advi"], draws=1000, chains=2, seed=0)
    assert [verdict.status for verdict in result.verdicts.values()] == ["passes", "biased"]
    precision = x.T @ x + np.eye(5) / 100**2
    covariance = np.linalg.inv(precision)
    mean, sds = covariance @ x.T @ y, np.sqrt(covariance.diagonal())
    nuts, advi = result.answers.values()
    assert (np.abs(nuts.to_numpy()[:5] - np.column_stack([mean, sds])) < 0.15 * sds[:, None]).all()
    assert nuts["gap"].mean == pytest.approx(mean[2] - mean[3], abs=0.03)
    assert list(nuts.trace["posterior"].data_vars) == ["b", "gap"]
    assert advi.to_numpy()[:5, 1] == pytest.approx(precision.diagonal() ** -0.5, rel=0.05)
    assert advi.pareto_k > 0.7


@pytest.mark.parametrize(
    "dist",
    [
        lambda size: pm.math.clip(pm.Normal.dist(size=size), 0, np.inf),
        lambda size: pm.math.floor(pm.Exponential.dist(1, size=size)),
        lambda size: pm.Censored.dist(pm.Normal.dist(), 0, None, size=size),
    ],
)
def test_weight_on_single_values_inside_a_custom_distribution_is_refused(dist):
    with pm.Model() as model:
        pm.CustomDist("x", dist=dist)
    with pytest.raises(bridge.ModelError, match="'x' is continuous but puts weight on single values"):
        bridge.infer(model)


def test_a_custom_distribution_may_clip_its_parameters():
    with pm.Model() as model:
        pm.CustomDist("x", -3.0, dist=lambda mu, size: pm.Normal.dist(pm.math.maximum(mu, 1), size=size))
    assert bridge.infer(model)["x"] == pytest.approx((1, 1), abs=1e-6)


def test_a_mode_at_a_vector_that_the_model_mentions_is_found():
    with pm.Model() as model:
        parts = [pm.MvNormal.dist(np.zeros(4), np.eye(4)), pm.MvNormal.dist([12, -12, 12, -12], 0.25 * np.eye(4))]
        pm.Mixture("x", [0.5, 0.5], parts)
    assert "more than one mode" in bridge.infer(model, method="nuts", seed=1, draws=100).doubt


def test_draws_are_held_to_an_order_and_to_deterministics():
    with pm.Model() as model:
        x = pm.Normal("x", shape=4, transform=pm.distributions.transforms.ordered, initval=[-1, 0, 1, 2])
        pm.Deterministic("d", 2 * x[0])
    draws = np.sort(np.random.default_rng(5).normal(size=(4, 500, 4)))
    assert bridge.judge(model, None, {"x": draws, "d": 2 * draws[..., 0]}).status == "passes"
    assert "break the constraint" in bridge.judge(model, None, {"x": draws[..., ::-1]}).reason
    assert "draws of d are not" in bridge.judge(model, None, {"x": draws, "d": 2 * draws[..., 0] + 1}).reason


def test_a_users_vector_may_be_called_state():
    with pm.Model() as model:
        pm.DiscreteUniform("state", 1, 3, shape=2)
    draws = np.random.default_rng(5).integers(1, 4, (4, 5000, 2))
    assert bridge.judge(model, None, {"state": draws}).status == "agrees"
    with pytest.raises(bridge.EvidenceError, match="is called 0"):
        bridge.judge(model, None, {"state": draws - 1})
