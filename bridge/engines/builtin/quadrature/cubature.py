"""Adaptive integration: which boxes to halve next, and when to trust their sum.

A rule's own error estimate is blind to whatever falls between its nodes. So the boxes start fine, a box must account
for what its neighbours see on its faces, and random points check the result.
"""

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.quadrature.boxes import ORDER, Boxes, Integrand, halves, joined, measured, unit_nodes

MOST_ROUNDS = 300

#: The shares of the points that go into the first boxes, by dimension, and into the check.
FIRST_SHARES, CHECK_SHARE = (0.01, 0.05, 0.05), 0.02


def integrate(integrand: Integrand, corners: Floats, tolerance: float, points: float) -> tuple[Boxes, float]:
    """Halve the worst boxes until the relative error is within `tolerance`, or about this many points are spent.

    As they are spent, the tolerance grows, to 8,000 times as much. Returns the boxes and the estimate of that error,
    which is the largest over the functions.
    """
    size, spent, following = corners.shape[2], 0.0, False
    boxes, per_box = measured(integrand, corners), ORDER**size
    if boxes.tops.max() == -np.inf:
        return boxes, np.inf
    boxes = _evened(integrand, boxes, FIRST_SHARES[size - 1] * points / per_box)
    for turn in range(MOST_ROUNDS + 1):
        if boxes.tops.max() == -np.inf:
            return boxes, np.inf
        enough = tolerance * (1 + (20 * spent) ** 3) if spent < 1 and turn < MOST_ROUNDS else np.inf
        errors = np.maximum(boxes.relative(boxes.errors).max(axis=2), _hidden(boxes))
        if following or turn % 4 == 3 or errors.max(axis=1).sum() <= enough:  # this test is the costly one
            overlooked = _overlooked(boxes)
            errors, following = np.maximum(errors, overlooked), overlooked.sum() > errors.sum()
        worst = errors.max(axis=1)
        if worst.sum() <= enough:
            break
        ranked = np.argsort(-worst, kind="stable")[: max(len(worst) // 4, 64)]
        chosen = ranked[worst[ranked] >= max(worst.max() / 1000, tolerance / len(worst))]
        children = measured(integrand, halves(boxes.corners[chosen], errors[chosen].argmax(axis=1)))
        boxes = joined([boxes.only(np.delete(np.arange(len(worst)), chosen)), children])
        spent += 2 * len(chosen) * per_box / points
    return boxes, max(float(worst.sum()), _missed(integrand, boxes, int(CHECK_SHARE * points) + 1))


def _evened(integrand: Integrand, boxes: Boxes, count: float) -> Boxes:
    """About this many more boxes, shared out by the fourth root of the weight, so that the tails get some."""
    claims = np.exp((boxes.tops - boxes.tops.max()) / 4) * boxes.volumes
    claims *= count / claims.sum()
    coarse = claims > 1.5
    corners, claims = boxes.corners[coarse], claims[coarse]
    while (cut := claims > 1.5).any():
        widest = np.diff(corners[cut], axis=1)[:, 0].argmax(axis=1)
        corners = np.concatenate([corners[~cut], halves(corners[cut], widest)])
        claims = np.concatenate([claims[~cut], claims[cut] / 2, claims[cut] / 2])
    return joined([boxes.only(~coarse), measured(integrand, corners)]) if len(corners) else boxes


def _hidden(boxes: Boxes) -> Floats:
    """[box, axis]: the share of the whole weight that a ridge between the nodes could hold, up to 1."""
    depths = boxes.tops - boxes.tops.max()
    shares = np.exp(np.minimum(depths[:, None] + boxes.ridges, 0)) * boxes.volumes[:, None] / boxes.totals[0]
    # Of several axes, the steepest is the one to cut.
    steepest = boxes.ridges == boxes.ridges.max(axis=1, keepdims=True)
    return np.where(steepest & (boxes.ridges > 1), np.minimum(shares, 1), 0)


def _overlooked(boxes: Boxes) -> Floats:
    """[box, axis]: the same for a ridge that runs in from a neighbour, whose node on a shared face tops all its own."""
    low, high = boxes.corners[:, 0], boxes.corners[:, 1]
    widths, shares, top = boxes.widths, np.zeros(low.shape), boxes.tops.max()
    for function, total in enumerate(boxes.totals):
        heights = boxes.exit_heights[:, function]
        owners, faces = np.nonzero(heights > heights.max() - 30)
        unit = unit_nodes(low.shape[1])[boxes.exits[owners, function, faces]]
        points = np.where(unit == 1, high[owners], low[owners] + widths[owners] * unit)
        order = points[:, 0].argsort()
        points, heights, owners = points[order], heights[owners, faces][order], owners[order]
        spans = np.stack([points[:, 0].searchsorted(low[:, 0]), points[:, 0].searchsorted(high[:, 0], "right")])
        found = _highest_within(boxes.corners, boxes.heights[:, function] + 1, spans, points, heights)
        box = np.flatnonzero(found >= 0)
        axis = (widths[box] / widths[owners[found[box]]]).argmax(axis=1)
        share = np.exp(heights[found[box]] - top) * boxes.volumes[box] / max(total, 1e-300)
        shares[box, axis] = np.maximum(shares[box, axis], np.minimum(share, 1))
    return shares


@compiled(work=lambda corners, floors, spans, *_: (spans[1] - spans[0]).sum() / 2 + len(corners))
def _highest_within(corners: Floats, floors: Floats, spans: Ints, points: Floats, heights: Floats) -> Ints:
    """For each box `corners[box, low or high, axis]`: the highest point in or on it above its floor, or else -1.

    Only `points[spans[0, box]:spans[1, box]]` are looked at.
    """
    found = np.full(len(corners), -1)
    for box in range(len(corners)):
        best = floors[box]
        for p in range(spans[0, box], spans[1, box]):
            if heights[p] > best:
                inside = True
                for axis in range(points.shape[1]):
                    inside &= corners[box, 0, axis] <= points[p, axis] <= corners[box, 1, axis]
                if inside:
                    best, found[box] = heights[p], p
    return found


def _missed(integrand: Integrand, boxes: Boxes, count: int) -> float:
    """The relative gap to an importance sample of the same integrals, where chance does not explain it."""
    rng, chances = np.random.default_rng(0), boxes.relative(boxes.sizes).sum(axis=1)
    chances /= chances.sum()
    box = rng.choice(len(chances), count, p=chances)
    low, widths = boxes.corners[box, 0], boxes.widths[box]
    logs, functions = integrand((low + widths * rng.random(low.shape))[:, None])
    scales = np.exp(np.minimum(logs[:, 0] - boxes.tops.max(), 100)) * boxes.volumes[box] / chances[box]
    units = np.where(boxes.totals > 0, boxes.totals, 1)
    terms = scales[:, None] * functions[:, 0] / units
    gaps = np.abs(terms.mean(axis=0) - np.exp(boxes.tops - boxes.tops.max()) @ boxes.sums / units)
    unseen = (boxes.totals == 0) & (gaps > 0)
    return 1.0 if unseen.any() else float(gaps.max(initial=0, where=gaps > 5 * terms.std(axis=0) / np.sqrt(count)))
