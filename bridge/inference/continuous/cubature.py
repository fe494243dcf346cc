"""Adaptive integration over boxes, with a Gauss-Lobatto grid in each, many boxes at a time."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import roots_jacobi

from bridge.kernels.factors import Bools, Floats, Ints

#: From points [box, node, axis] to their log weights [box, node], and functions of them [box, node, function].
Integrand = Callable[[Floats], tuple[Floats, Floats]]

# The nodes include both ends, so no box can miss a step in the integrand.
ORDER = 9
_NODES = np.concatenate([[-1], roots_jacobi(ORDER - 2, 1, 1)[0], [1]])
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, ORDER - 1))  # values to Legendre coefficients
_WEIGHTS = _COEFFICIENTS[0]

BATCH_POINTS = 2**18
MOST_ROUNDS = 300

#: A box is searched for a ridge between its nodes if one of them is within this of the highest, in logs.
RIDGE_DEPTH = 2000.0


class Boxes(NamedTuple):
    """`corners` is [box, low or high, axis], and `tops` has the largest log weight of a node in each box.

    In units of exp(top): `sums[box, function]` integrates the function times the weight, and `sizes` the absolute
    value of that, with `errors[box, axis, function]`. The first function is 1. `ridges[box, axis]` is how far the
    log weight may rise between nodes.
    """

    corners: Floats
    tops: Floats
    sums: Floats
    sizes: Floats
    errors: Floats
    ridges: Floats

    def only(self, chosen: Bools | Ints) -> "Boxes":
        return Boxes(*(array[chosen] for array in self))

    def relative(self, values: Floats) -> Floats:
        """[box, ..., function] in each box's own units, to shares of each function's whole integral."""
        scales = np.exp(self.tops - self.tops.max())
        totals = (scales[:, None] * self.sizes).sum(axis=0)
        return (scales * values.T).T / np.where(totals > 0, totals, 1)


def nodes_of(corners: Floats) -> tuple[Floats, Floats]:
    """The points [box, node, axis] of the rule, and its weights [box, node]."""
    size, low, widths = corners.shape[2], corners[:, :1], np.diff(corners, axis=1)
    unit = np.stack(np.meshgrid(*[(_NODES + 1) / 2] * size, indexing="ij"), axis=-1).reshape(-1, size)
    return low + widths * unit, widths.prod(axis=2) * reduce(np.kron, [_WEIGHTS] * size)


def batches(corners: Floats) -> list[Floats]:
    return np.array_split(corners, min(1 + len(corners) * ORDER ** corners.shape[2] // BATCH_POINTS, len(corners)))


def halves(corners: Floats, axes: Ints) -> Floats:
    """Each box cut in two across its one of `axes`."""
    each, lower, upper = np.arange(len(corners)), corners.copy(), corners.copy()
    lower[each, 1, axes] = upper[each, 0, axes] = corners[each, :, axes].mean(axis=1)
    return np.concatenate([lower, upper])


def integrate(integrand: Integrand, corners: Floats, tolerance: float, points: float) -> tuple[Boxes, float]:
    """Halve the worst boxes until the relative error is within `tolerance`, or about this many points are spent.

    Returns the boxes and the estimate of that error, which is the largest over the functions.
    """
    boxes, per_box = _measured(integrand, corners), ORDER ** corners.shape[2]
    for turn in range(MOST_ROUNDS + 1):
        if boxes.tops.max() == -np.inf:
            return boxes, np.inf
        errors = np.maximum(boxes.relative(boxes.errors).max(axis=2), _hidden(boxes))
        worst = errors.max(axis=1)
        if worst.sum() <= tolerance or points <= 0 or turn == MOST_ROUNDS:
            break
        ranked = np.argsort(-worst, kind="stable")[: max(len(worst) // 4, 64)]
        chosen = ranked[worst[ranked] >= max(worst.max() / 1000, tolerance / len(worst))]
        children = _measured(integrand, halves(boxes.corners[chosen], errors[chosen].argmax(axis=1)))
        boxes = _joined([boxes.only(np.delete(np.arange(len(worst)), chosen)), children])
        points -= 2 * len(chosen) * per_box
    return boxes, float(worst.sum())


def _hidden(boxes: Boxes) -> Floats:
    """[box, axis]: the share of the whole weight that a ridge between the nodes could hold, up to 1."""
    depths, volumes = boxes.tops - boxes.tops.max(), np.diff(boxes.corners, axis=1).prod(axis=2)
    total = (np.exp(depths) * boxes.sums[:, 0]).sum()
    shares = np.exp(np.minimum(depths[:, None] + boxes.ridges, 0)) * volumes / total
    # Of several axes, the steepest is the one to cut.
    steepest = boxes.ridges == boxes.ridges.max(axis=1, keepdims=True)
    return np.where(steepest & (boxes.ridges > 1) & (depths > -RIDGE_DEPTH)[:, None], np.minimum(shares, 1), 0)


def _joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def _measured(integrand: Integrand, corners: Floats) -> Boxes:
    return _joined([_measure(integrand, batch) for batch in batches(corners)])


def _measure(integrand: Integrand, corners: Floats) -> Boxes:
    count, _, size = corners.shape
    points, weights = nodes_of(corners)
    log_weights, functions = integrand(points)
    tops = log_weights.max(axis=1)
    logs = log_weights - np.where(tops > -np.inf, tops, 0)[:, None]
    values = np.exp(logs)[:, None] * functions.transpose(0, 2, 1)  # box, function, node
    errors, ridges = np.empty((count, size, values.shape[1])), np.empty((count, size))
    for axis in range(size):
        shape = (ORDER**axis, ORDER, ORDER ** (size - 1 - axis))
        lines = values.reshape(count, -1, *shape).swapaxes(-1, -2).reshape(-1, ORDER)
        terms = np.abs(lines @ _COEFFICIENTS[[3, 4, 7, 8]].T).reshape(count, values.shape[1], -1, 4)
        across = weights.reshape(count, *shape).sum(axis=2).reshape(count, -1)
        middle, last = np.einsum("bflk,bl->kbf", terms, across).reshape(2, 2, count, -1).sum(axis=1)
        # The rule is exact to twice the degree of the last term, so a smooth integrand's decay is extrapolated.
        errors[:, axis] = last / 4 * np.minimum(4 * last / np.maximum(middle, 1e-300), 1) ** 2
        ridges[:, axis] = _rise(logs.reshape(count, *shape))
    values *= weights[:, None]
    return Boxes(corners, tops, values.sum(axis=2), np.abs(values).sum(axis=2), errors, ridges)


def _rise(logs: Floats) -> Floats:
    """For `logs[box, :, node, :]`, whose top is 0: how high a parabola through a peak and its neighbours can reach."""
    before, here, after = logs[:, :, :-2], logs[:, :, 1:-1], logs[:, :, 2:]
    with np.errstate(invalid="ignore", over="ignore"):
        reach = here + (2 * here - before - after) / 4
    return np.where((here > before) & (here > after) & np.isfinite(reach), reach, 0).max(axis=(1, 2, 3)).clip(0)
