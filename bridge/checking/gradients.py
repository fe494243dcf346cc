"""Tests continuous draws against the model's own density, at any size and with no exact answer.

Take a flow that moves each point y at the velocity `direction * f(y)`, where f is 1 or one standardized variable.
Under the right distribution, velocity . gradient + divergence has mean zero (a Stein identity). That screens all flows
at once. It fails at hard edges and is unreliable under heavy tails, so a suspect is confirmed by a bounded identity
that holds for every density: a short step along the flow is accepted as often as the step back.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, exprel

from bridge.answers.convergence import critical_value
from bridge.answers.verdict import Flaw
from bridge.checking.batch_means import Batches, in_batches, scores
from bridge.checking.ladder import Balance
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.models.continuous import Continuous

#: Dependence is tested within groups of successive variables: at most this many, with this many effective draws each.
LARGEST_GROUP, EFFECTIVE_PER_VARIABLE = 200, 20

#: How many flows of each kind are confirmed, if the screen gives them this share of the critical score.
SUSPECTS, SUSPICIOUS = 3, 0.7

#: A step changes the log density by about this much.
STEP = 0.5

#: Where a density jumps or has no gradient, differences over this many sds stand in, for up to this many variables.
DIFFERENCE, MOST_DIFFERENCED = 0.1, 50

#: This share of the draws may lie on a bound, as they do after rounding.
MOST_ON_BOUNDS = 0.001

SHIFT, STRETCH, SHEAR = range(3)


class Half(NamedTuple):
    """Half of the draws, `points[draw, variable]`, for one group of variables.

    The group's `directions[direction, variable]` move each variable by one sd: first alone, and then dragging the
    others along its regression line, which finds errors along a narrow ridge. `features[draw]` is 1 and then the
    standardized variables. Both come from the moments of the other half, so that they are fixed for this one.
    `slopes[draw, direction]` is that of the log density, and `divergences[direction, feature]` that of each flow.
    """

    points: Floats
    directions: Floats
    features: Floats
    slopes: Floats
    divergences: Floats


class Flow(NamedTuple):
    score: float
    kind: int
    group: slice
    direction: int
    feature: int


def balance_of(problem: Continuous, draws: Floats, ess: float, held: int = 0) -> Balance:
    """Test `draws[free variable, chain, draw]`, whose smallest effective sample size is `ess`.

    The last `held` entries of each point are passed to the density, but never moved.
    """
    batches = in_batches(draws, ess)
    points = problem.to_unconstrained(batches.draws.T)
    inside = np.isfinite(points).all(axis=1)
    if inside.mean() < 1 - MOST_ON_BOUNDS:
        return Balance("Too many draws lie on a bound to test them against the density.", ran=False)
    points = points[inside][np.maximum(inside.cumsum() - 1, 0)]  # a draw on a bound repeats the one before it
    count = points.shape[1] - held
    try:
        logs, gradients = _with_gradients(problem, points, count)
    except NotApplicable:
        return Balance("The density has no gradient, so the draws could not be tested against it.", ran=False)

    size = int(np.clip(ess / EFFECTIVE_PER_VARIABLE, 1, LARGEST_GROUP))
    groups = [slice(first, min(first + size, count)) for first in range(0, count, size)]
    z = critical_value(2 * count * (min(size, count) + 1))
    flows = [flow for group in groups for flow in _screened(_halves(points, gradients, group), group)]
    flows = sorted((flow for flow in flows if flow.score > SUSPICIOUS * z), key=lambda flow: -flow.score)
    flaws = []
    for kind in (SHIFT, STRETCH, SHEAR):
        for flow in [flow for flow in flows if flow.kind == kind][:SUSPECTS]:
            score, gain = _confirmed(problem, flow, _halves(points, gradients, flow.group), logs, batches)
            if score > z:
                flaws.append((score, _described(problem, flow, gain)))
    if flaws:
        return Balance("", max(flaws, key=lambda found: found[0])[1])
    within = "" if len(groups) == 1 else f" (within groups of {size} variables)"
    return Balance(
        f"The draws balance the density's gradient, which tests their means, spreads and correlations{within}, "
        "but not their finer shape."
    )


def _with_gradients(problem: Continuous, points: Floats, count: int) -> tuple[Floats, Floats]:
    few = count <= MOST_DIFFERENCED
    with np.errstate(invalid="ignore"):
        if few and not _is_smooth(problem, points[:: max(len(points) // 1000, 1)], count):
            density, steps = problem.unconstrained_log_density, DIFFERENCE * points.std(axis=0)
            rises = [density(points + step) - density(points - step) for step in np.diag(steps)[:count]]
            logs, gradients = density(points), np.column_stack(rises) / (2 * steps[:count])
        else:
            logs, gradients = problem.unconstrained_density(points)
    return logs, np.nan_to_num(gradients, posinf=0, neginf=0).clip(-1e100, 1e100)


def _is_smooth(problem: Continuous, points: Floats, count: int) -> bool:
    """Whether the gradient accounts for the change in the log density, over a short step from each point to another."""
    steps = (points[::-1] - points) / 50 * (np.arange(points.shape[1]) < count)
    try:
        (before, first), (after, second) = map(problem.unconstrained_density, (points, points + steps))
    except NotApplicable:
        return False
    unexplained = np.abs(after - before - ((first + second) * steps).sum(axis=1) / 2)
    jumps = np.isfinite(unexplained) & (unexplained > 0.05 + 0.5 * np.abs((second - first) * steps).sum(axis=1))
    return not jumps.any()


def _halves(points: Floats, gradients: Floats, group: slice) -> list[Half]:
    first, second = slice(len(points) // 2), slice(len(points) // 2, None)
    halves = []
    for own, other in ((first, second), (second, first)):
        means, covariance = points[other, group].mean(axis=0), np.atleast_2d(np.cov(points[other, group].T))
        sds = np.sqrt(np.maximum(np.diag(covariance), 1e-200))
        directions = np.vstack([np.diag(sds), covariance / sds[:, None]])
        features = np.column_stack([np.ones(len(points[own])), (points[own, group] - means) / sds])
        divergences = np.column_stack([np.zeros(len(directions)), directions / sds])
        halves.append(Half(points[own], directions, features, gradients[own, group] @ directions.T, divergences))
    return halves


def _screened(halves: list[Half], group: slice) -> Iterator[Flow]:
    """The flows of each kind whose identity fails by most, scored as if the draws were independent."""
    totals, squares = np.zeros((2, *halves[0].divergences.shape))
    for half in halves:
        products, constants = half.slopes.T @ half.features, len(half.points) * half.divergences
        totals += products + constants
        squares += (half.slopes**2).T @ half.features**2 + half.divergences * (2 * products + constants)
    found = scores(totals, np.maximum(squares, 0), 0.0)
    directions, features = np.indices(found.shape)
    kinds = np.select([features == 0, features - 1 == directions % (len(found) // 2)], [SHIFT, STRETCH], SHEAR)
    for kind in (SHIFT, STRETCH, SHEAR):
        among = np.flatnonzero(kinds == kind)
        for at in among[np.argsort(-found.flat[among])[:SUSPECTS]]:
            yield Flow(found.flat[at], kind, group, int(directions.flat[at]), int(features.flat[at]))


def _confirmed(
    problem: Continuous, flow: Flow, halves: list[Half], logs: Floats, batches: Batches
) -> tuple[float, float]:
    """The z score and the sum of Barker's acceptance probability for a step forward, less that for a step back."""
    gains = []
    for half, own_logs in zip(halves, np.split(logs, [len(halves[0].points)]), strict=True):
        feature, divergence = half.features[:, flow.feature], half.divergences[flow.direction, flow.feature]
        rates = half.slopes[:, flow.direction] * feature + divergence
        length = STEP / max(float(np.abs(rates).mean()), abs(divergence), 0.5)
        accepted = []
        for time in (length, -length):
            moved = half.points.copy()
            moved[:, flow.group] += np.outer(
                feature * time * exprel(time * divergence), half.directions[flow.direction]
            )
            with np.errstate(invalid="ignore"):
                accepted.append(expit(problem.unconstrained_log_density(moved) + time * divergence - own_logs))
        gains.append(np.nan_to_num(accepted[0] - accepted[1]))
    sums = batches.sums(np.concatenate(gains))
    return float(scores(sums.sum(), sums @ sums, batches.slowdown)), float(sums.sum())


def _described(problem: Continuous, flow: Flow, gain: float) -> Flaw:
    """A positive `gain` says that the draws would fit better after a step along the flow."""
    labels = problem.unconstrained_names
    moved = flow.group.start + flow.direction % (flow.group.stop - flow.group.start)
    involved = [moved]
    if flow.kind == SHIFT:
        text = f"The draws of {labels[moved]} lie too {'low' if gain > 0 else 'high'}"
    elif flow.kind == STRETCH:
        text = f"The draws of {labels[moved]} are spread too {'narrowly' if gain > 0 else 'widely'}"
    else:
        involved.append(flow.group.start + flow.feature - 1)
        text = f"The draws have the wrong dependence between {labels[moved]} and {labels[involved[1]]}"
    # A transform that drops a dimension, as a simplex's does, leaves no variable to match each coordinate.
    blamed = [problem.free_names[v] for v in involved] if len(labels) == len(problem.free) else []
    return Flaw(f"{text} for the model's density.", dict.fromkeys(blamed))
