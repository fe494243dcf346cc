"""Single-component moves on a density, and the warm-up that finds where its weight lies and on what scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats
from bridge.core.errors import NoFeasibleState
from bridge.engines.builtin.kernels.sparse_precision import sweep
from bridge.engines.pymc.continuous_models import log_densities
from bridge.models.bounds import Bounds
from bridge.models.continuous import Continuous, Quadratic

#: From points [chain, free variable] to their log densities, which are -inf outside the bounds and never NaN.
Target = Callable[[Floats], Floats]

#: The warm-up first travels, a stretch at a time, until no chain's log density is still rising. Its steps change fast,
#: and aim at a low acceptance rate: far from the weight half of all moves succeed, so the steps then grow.
STRETCH, MOST_STRETCHES, TRAVEL_GAIN, TRAVEL_RATE = 60, 30, 1.5, 0.25

#: Then it tunes. Each stage is (sweeps, how much one move changes the log of its step).
TUNING, BEST_RATE = ((60, 0.3), (150, 0.08)), 0.44

CANDIDATES = 4096


class Settled(NamedTuple):
    """The end of the warm-up, `visited[chain, draw, variable]`, and good single-component `steps[variable]`."""

    visited: Floats
    steps: Floats

    @property
    def states(self) -> Floats:
        return self.visited[:, -1].copy()

    def unbounded(self, bounds: Bounds) -> tuple[Floats, Floats]:
        """The means and sds, [chain, variable], of the unbounded variables."""
        y = bounds.unbounded(self.visited)
        sds = y.std(axis=1)
        return y.mean(axis=1), np.where(sds > 0, sds, 1e-3)


def target_of(form: Continuous) -> Target:
    unbounded = log_densities(form)

    def target(points: Floats) -> Floats:
        logs = unbounded(points)
        return np.where((logs < np.inf) & form.bounds.contain(points), logs, -np.inf)

    return target


def settle(form: Continuous, chains: int, rng: np.random.Generator) -> Settled:
    """Warm up chains from dispersed starts, with no use of the exact answer."""
    if isinstance(form, Quadratic):
        sds = form.precision.diagonal() ** -0.5
        starts = form.centre + 3 * sds * rng.standard_normal((chains, len(sds)))
        for _ in range(10):
            visited = gibbs_sweeps(form, starts, 50, rng)[0]
            starts = visited[:, -1]
        return Settled(visited, 2.4 * sds)
    target = target_of(form)
    states = _dispersed_starts(form, target, chains, rng)
    steps = 0.1 * np.minimum(1 + np.abs(states), form.bounds.high - form.bounds.low)
    logs = _travel(target, states, steps, rng)
    for sweeps, gain in TUNING:
        visited = np.empty((chains, sweeps, len(form.free)))
        for turn in range(sweeps):
            steps *= np.exp(gain * (component_moves(target, states, logs, steps, rng) - BEST_RATE))
            visited[:, turn] = states
    return Settled(visited, np.median(steps, axis=0))


def _travel(target: Target, states: Floats, steps: Floats, rng: np.random.Generator) -> Floats:
    """Move the `states` to where the weight is, and the `steps` to its scale, in place. Returns the log densities."""
    logs, path = target(states), [states.copy()]
    for stretch in range(MOST_STRETCHES):
        before = logs.copy()
        for _ in range(STRETCH):
            steps *= np.exp(TRAVEL_GAIN * (component_moves(target, states, logs, steps, rng) - TRAVEL_RATE))
            # Carrying on in the direction of late gets along a narrow ridge far faster than single moves do.
            offered = states + 2 ** rng.uniform(-3, 2) * (states - path[rng.integers(len(path))])
            new = target(offered)
            better = new > logs + 3  # small gains would drag a chain from the weight to the peak
            states[better], logs[better] = offered[better], new[better]
            path = [*path[-STRETCH:], states.copy()]
        if stretch and (logs - before).max() < 5 + 3 * np.sqrt(states.shape[1]):
            break
    return logs


def component_moves(target: Target, states: Floats, logs: Floats, steps: Floats, rng: np.random.Generator) -> Bools:
    """A Metropolis move of each variable in turn. Updates `states` and `logs` in place; returns what was accepted."""
    moves, log_uniforms = steps * rng.standard_normal(states.shape), -rng.exponential(size=states.shape)
    accepted = np.empty(states.shape, dtype=np.bool_)
    for v in range(states.shape[1]):
        offered = states.copy()
        offered[:, v] += moves[:, v]
        new = target(offered)
        accepted[:, v] = taken = log_uniforms[:, v] < new - logs
        states[taken], logs[taken] = offered[taken], new[taken]
    return accepted


def gibbs_sweeps(form: Quadratic, states: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
    """The next states [chain, count, variable], and the acceptance rate."""
    visited = rng.standard_normal((len(states), count, states.shape[1]))
    for state, noise in zip(states, visited, strict=True):
        sweep(form.rows, form.shift, state - form.centre, noise)
    return visited + form.centre, 1.0


def _dispersed_starts(form: Continuous, target: Target, chains: int, rng: np.random.Generator) -> Floats:
    """Random points of positive density: near the origin if there are any, or else further and further out."""
    shape, marks = (CANDIDATES, len(form.free)), np.concatenate([form.landmarks, -form.landmarks, [0]])
    for radius in (4.0, 1.0, 30.0, 1e3, 1e6):
        near = np.where(np.isfinite(form.bounds).any(axis=0), min(radius, 30), radius)
        points = form.bounds.bounded(near * rng.uniform(-1, 1, shape))[0]
        if radius > 4:  # around the numbers that the model mentions
            jitter = rng.standard_normal(shape) * 10 ** rng.uniform(-6, 1, (CANDIDATES, 1))
            points = np.where(rng.random(shape) < 0.5, rng.choice(marks, shape) + jitter, points)
        feasible = points[target(points) > -np.inf]
        if len(feasible):
            return np.resize(feasible, (chains, shape[1]))
    raise NoFeasibleState("The search found no point of positive density. Check the evidence, or give tighter bounds.")
