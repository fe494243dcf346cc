"""The density of a mixed model with its discrete variables summed out, against enumeration."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import bridge
from bridge.core.limits import Limits
from bridge.core.names import Names
from bridge.core.quiet import quiet
from bridge.densities.sweeps import Sweep
from bridge.engines.builtin.mixed.summing import summed
from bridge.engines.builtin.mixed.table_sums import table_sum

with quiet():
    import pymc as pm
    import pytensor.tensor as pt

    from bridge.densities.numpy_graphs import INTERPRETED, unchecked

Y = np.array([0.3, -1.2, 2.0, 0.8])


def built(define):
    with quiet(), pm.Model(coords={"case": list("abcd")}) as model:
        define()
    return model


def assert_sums_like_enumeration(model, seed=0):
    """The log density and its gradient, at a random point of the unconstrained scale."""
    problem = bridge.from_pymc(model).given()
    density, joint = summed(problem, Limits()).density, problem.joint
    with quiet(), np.errstate(all="ignore"):
        frame, start = density.maps.model, density.maps.start
        ours = frame.compile_fn([frame.logp(), frame.dlogp()], inputs=frame.value_vars, mode=INTERPRETED)
        theirs = model.compile_fn(unchecked(model.logp()), inputs=model.value_vars, mode=INTERPRETED)
        states = np.array(list(itertools.product(*problem.variables.states)))

        def point(y):
            parts = np.split(y, np.cumsum([each.size for each in start.values()])[:-1])
            return {name: part.reshape(each.shape) for (name, each), part in zip(start.items(), parts, strict=True)}

        def enumerated(y):
            values = ({name: z[joint.spans[name]].reshape(shape) for name, shape, _ in joint.discrete} for z in states)
            return special.logsumexp([np.fmax(theirs(point(y) | each), -np.inf) for each in values])

        y, direction = np.random.default_rng(seed).normal(0, 0.7, (2, len(density.origin)))
        value, gradient = ours(point(density.origin + y))
        below, here, above = (enumerated(density.origin + y + step * direction) for step in (-1e-5, 0, 1e-5))
    assert value == pytest.approx(here, rel=1e-6)
    assert gradient @ direction == pytest.approx((above - below) / 2e-5, rel=1e-5, abs=1e-6)


def ordered_mixture():
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    z = pm.Categorical("z", pm.Dirichlet("w", [1, 1]), dims="case", initval=[0, 0, 1, 1])
    pm.Normal("y", mu[z], pm.HalfNormal("sd", shape=2)[z], observed=Y, dims="case")


def mixture_of_vectors():
    means, z = pm.Normal("means", shape=(2, 3)), pm.Categorical("z", [0.2, 0.3, 0.5], shape=2)
    pm.MvNormal("y", means[:, z].T, [[1, 0.4], [0.4, 2]], observed=Y.reshape(2, 2))


def imputed():
    exposed = pm.Bernoulli("exposed", pm.Beta("p", 2, 2), observed=np.array([1, np.nan, 0, np.nan]), dims="case")
    kind = pm.Categorical("kind", pm.Dirichlet("w", [1, 1, 1]), observed=np.ma.masked_equal([0, 2, -1, 1], -1))
    pm.Normal("y", pm.Normal("b") * exposed + kind, observed=np.where([0, 1, 0, 0], np.nan, Y))


def priors_that_read_the_states():
    z = pm.Bernoulli("z", 0.5, shape=2)
    slopes = pm.Normal("slopes", 0, pm.math.switch(z, 2.0, 0.3))
    shares = pm.Dirichlet("shares", pt.as_tensor([[1.0, 3], [4, 1]])[z[0]])
    within = pm.TruncatedNormal("within", z.sum(), pm.Uniform("sd", 0, pm.Gamma("top", 3, 1)), lower=-1, upper=3)
    pm.Normal("y", Y.reshape(2, 2) @ slopes + shares[0] + within, observed=Y[:2])


def states_without_weight():
    there = pm.Bernoulli("there", pm.Beta("share", 1, 1), shape=3)
    pm.Bernoulli("seen", there[:, None] * pm.Beta("catch", 1, 1), observed=[[0, 1], [0, 0], [0, 0]])
    pm.Poisson("calls", there * pm.Exponential("rate", 1), observed=[2, 0, 1])


def counts_within_counts():
    n = pm.DiscreteUniform("n", 2, 5, initval=4)
    k = pm.Binomial("k", n, pm.Beta("p", 2, 2), initval=3)
    pm.Binomial("seen", k, pm.Beta("catch", 2, 2), observed=[1, 2])


def two_change_points():
    first, second, steps = pm.DiscreteUniform("first", 0, 3), pm.DiscreteUniform("second", 1, 4), np.arange(4)
    early = steps < first
    mu = pm.math.switch(early, pm.Normal("a") * steps, pm.math.switch(steps < second, pm.Normal("b"), 0))
    pm.Normal("y", mu, pm.math.switch(early, pm.HalfNormal("sd"), 1), observed=Y)


def chain_in_a_loop():
    moves, mu = pm.Dirichlet("moves", np.ones((2, 2))), pm.Normal("mu", [-1, 1])
    states = [pm.Categorical("s0", [0.5, 0.5])]
    for t in range(1, 4):
        states.append(pm.Categorical(f"s{t}", moves[states[-1]]))
    pm.Normal("y", mu[pt.stack(states)], observed=Y)


def chain_with_a_zero():
    z, leave = pm.Categorical("z", [0.5, 0.5], shape=4), pm.Beta("leave", 2, 2)
    moves = pt.stack([[1 - leave, leave], [0.0, 1.0]])
    pm.Potential("moves", pm.logp(pm.Categorical.dist(moves[z[:-1]]), z[1:]))
    pm.Normal("y", pt.concatenate([[0.0], z[:-1]]) + z, observed=Y)


@pytest.mark.parametrize(
    "define",
    [
        ordered_mixture,
        mixture_of_vectors,
        imputed,
        priors_that_read_the_states,
        states_without_weight,
        counts_within_counts,
        two_change_points,
        chain_in_a_loop,
        chain_with_a_zero,
    ],
)
def test_models_as_people_write_them(define):
    assert_sums_like_enumeration(built(define))


@settings(max_examples=3)
@given(st.integers(0, 2**32), st.integers(3, 4), st.integers(2, 3), st.integers(2, 3), st.integers(1, 5))
def test_random_graphs(seed, count, states, width, links):
    rng = np.random.default_rng(seed)
    scopes = rng.integers(count, size=(width, links))

    def define():
        z = pm.Categorical("z", pm.Dirichlet("w", np.ones(states)), shape=count)
        logs = pt.as_tensor(rng.normal(size=(links, *[states] * width))) * pm.Normal("strength")
        pm.Potential("links", logs[(np.arange(links), *(z[each] for each in scopes))].sum())
        pm.Normal("y", pm.Normal("mu", shape=states)[z], observed=Y[:count])

    assert_sums_like_enumeration(built(define), seed)


@st.composite
def graphs(draw):
    count = draw(st.integers(1, 5))
    if draw(st.booleans()):
        linked = draw(st.sets(st.integers(1, count)))
        return np.full(count, draw(st.integers(1, 4))), [(v - 1, v) for v in sorted(linked) if v < count]
    sizes = np.array(draw(st.lists(st.integers(1, 4), min_size=count, max_size=count)))
    scopes = draw(st.lists(st.sets(st.integers(0, count - 1), min_size=1, max_size=3), max_size=6))
    return sizes, sorted({tuple(sorted(scope)) for scope in scopes if len(scope) > 1})


@given(graphs())
def test_a_sweep_gives_each_scope_all_its_joint_states(graph):
    sizes, scopes = graph
    sweep = Sweep(scopes, sizes)
    for scope, rows in zip(scopes, sweep.rows, strict=True):
        assert sweep.positions(rows, np.array(scope)).tolist() == list(map(list, np.ndindex(*sizes[list(scope)])))


@given(graphs(), st.integers(0, 2**32), st.sampled_from([1.0, 500.0]))
def test_sums_and_their_gradients(graph, seed, scale):
    (sizes, linking), rng = graph, np.random.default_rng(seed)
    scopes = [*((v,) for v in range(len(sizes))), *linking, ()]
    states = np.array(list(np.ndindex(*sizes))).T
    own = [
        np.ravel_multi_index(states[list(scope)], sizes[list(scope)]) if scope else 0 * states[0] for scope in scopes
    ]
    firsts = np.cumsum([0, *(np.prod(sizes[list(scope)], dtype=int) for scope in scopes)])
    entries = np.array(own) + firsts[:-1, None]
    logs = np.where(rng.random((2, firsts[-1])) < 0.2, -np.inf, scale * rng.normal(size=(2, firsts[-1])))
    logs[:, entries[:, 0]] = rng.normal(size=(2, len(scopes)))
    total = table_sum(Names(range(len(sizes))), sizes, scopes)
    (log_z, shares), weights = total(logs), logs[:, entries].sum(axis=1)
    assert log_z == pytest.approx(special.logsumexp(weights, axis=1))
    for row, each in zip(shares, special.softmax(weights, axis=1), strict=True):
        assert row == pytest.approx(np.bincount(entries.ravel(), np.tile(each, len(scopes))), abs=1e-9)
    drawn = np.ravel_multi_index(total.draw(logs, rng).T, sizes)
    assert (weights[[0, 1], drawn] > log_z - 30).all()


def test_a_long_chain_is_read_in_four_evaluations():
    def define():
        z = pm.Bernoulli("z", 0.5, shape=2000)
        pm.Potential("links", pm.Normal("strength") * pt.eq(z[1:], z[:-1]).sum())

    assert summed(bridge.from_pymc(built(define)).given(), Limits()).tables.counts == [2 * 2000, 4 * 1999]
