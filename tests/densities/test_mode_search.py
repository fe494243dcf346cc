"""The search for modes, and the doubts that come of it."""

import math

import numpy as np
import pytest

import bridge
from bridge.core.quiet import quiet
from bridge.densities.mode_search import find_modes

with quiet():
    import pymc as pm

log, exp, either = pm.math.log, pm.math.exp, pm.math.logaddexp
FOUR = dict.fromkeys("abcd", (None, None))


def normal(x, mean, sd=1.0):
    means = np.resize(mean, len(x))
    return sum(-(((each - at) / sd) ** 2) / 2 - math.log(sd) for each, at in zip(x, means, strict=True))


def hierarchy(effects, error):
    def log_density(mu, tau, *theta):
        prior = -(mu**2) / 2e4 - tau / 10 - len(theta) * log(tau) - sum((t - mu) ** 2 for t in theta) / 2 / tau**2
        return prior + normal(theta, effects, error)

    return bridge.Density(log_density, {"mu": (None, None), "tau": (0, None)} | FOUR)


MIXTURE = bridge.Density(lambda *x: either(normal(x, 0), normal(x, 12)), FOUR)

# Each density, and where its first variable is in each mode that matters.
MODES = {
    "a mixture": (MIXTURE, [0, 12]),
    "one that underflows": (bridge.Density(lambda *x: log(exp(normal(x, 0)) / 3 + exp(normal(x, -9))), FOUR), [-9, 0]),
    "a far one": (bridge.Density(lambda *x: either(normal(x, 5), normal(x, [700, -30, 2, 90])), FOUR), [5, 700]),
    "a narrow one": (bridge.Density(lambda *x: either(normal(x, 0), normal(x, 12, 0.1)), FOUR), [0, 12]),
    "a weightless one": (bridge.Density(lambda *x: either(normal(x, 0), normal(x, 12) - 20), FOUR), [0]),
    "kinks": (bridge.Density(lambda *x: normal(x, 0.5) - sum(abs(each) for each in x), FOUR), [0]),
    "heavy tails": (bridge.Density(lambda *x: -sum(log(1 + (each - 3) ** 2) for each in x), FOUR), [3]),
    "groups that differ": (hierarchy([40, 50, 55, 55], 1), [50]),
}


@pytest.mark.parametrize("name", MODES)
def test_the_modes_that_matter_are_found(name):
    model, places = MODES[name]
    problem = model.given()
    for seed in range(2):
        found = find_modes(problem, np.random.default_rng(seed))
        assert sorted(mode.point[0] for mode in found) == pytest.approx(places, abs=0.2)


def test_a_funnel_is_no_mode():
    (stand_in,) = find_modes(hierarchy([1, -1, 0.5, 0], 10).given(), np.random.default_rng(0))
    assert stand_in.point[1] > -5


@pytest.mark.parametrize(("method", "options"), [("nuts", {"draws": 100}), ("metropolis", {"draws": 300, "chains": 1})])
def test_chains_that_stay_in_their_modes_have_a_doubt(method, options):
    assert "more than one mode" in bridge.infer(MIXTURE, method=method, seed=0, **options).doubt


def test_advi_from_two_modes_has_a_doubt():
    answer = bridge.infer(MIXTURE, method="advi", max_iterations=500, seed=0)
    assert "more than one mode" in answer.doubt
    assert len(answer.histories) == 2


def test_chains_that_leap_between_modes_have_none():
    def leap(state, rng):
        shift = rng.choice([-12, 0, 12])
        return {name: value + shift + (0 if shift else rng.normal()) for name, value in state.items()}, 0.0

    model = bridge.Density(lambda x: either(normal([x], 0), normal([x], 12)), {"x": (None, None)})
    answer = bridge.infer(model, method="metropolis", proposal=leap, draws=2000, seed=0)
    assert answer.doubt is None
    assert answer["x"].mean == pytest.approx(6, abs=0.5)
