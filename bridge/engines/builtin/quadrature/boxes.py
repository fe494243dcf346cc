"""Integrals over boxes, with a Gauss-Lobatto grid in each, many boxes at a time."""

from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import roots_jacobi

from bridge.core.arrays import Bools, Floats, Ints, log_of

#: From points [box, node, axis] to their log weights [box, node], and functions of them [box, node, function].
Integrand = Callable[[Floats], tuple[Floats, Floats]]

# The nodes include both ends, so no box can miss a step in the integrand.
ORDER = 9
_NODES = np.concatenate([[-1], roots_jacobi(ORDER - 2, 1, 1)[0], [1]])
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, ORDER - 1))  # values to Legendre coefficients
_WEIGHTS = _COEFFICIENTS[0]

BATCH_POINTS = 2**18
SEARCH_STEPS = 16


class Boxes(NamedTuple):
    """`corners` is [box, low or high, axis], and `tops` has the largest log weight of a node in each box.

    In units of exp(top): `sums[box, function]` integrates the function times the weight, and `sizes` the absolute
    value of that, with `errors[box, axis, function]`. The first function is 1. `ridges[box, axis]` is how far the
    log weight may rise between nodes. On each face, that absolute value peaks at the node `exits[box, function, face]`
    with `exit_heights`; `heights[box, function]` is its peak in the whole box. These two are plain logs.
    """

    corners: Floats
    tops: Floats
    sums: Floats
    sizes: Floats
    errors: Floats
    ridges: Floats
    heights: Floats
    exits: Ints
    exit_heights: Floats

    def only(self, chosen: Bools | Ints) -> "Boxes":
        return Boxes._make(array[chosen] for array in self)

    @property
    def widths(self) -> Floats:
        return self.corners[:, 1] - self.corners[:, 0]

    @property
    def volumes(self) -> Floats:
        return self.widths.prod(axis=1)

    @property
    def totals(self) -> Floats:
        """[function]: the sum of the `sizes`, in units of the highest top."""
        return (np.exp(self.tops - self.tops.max())[:, None] * self.sizes).sum(axis=0)

    def relative(self, values: Floats) -> Floats:
        """[box, ..., function] in each box's own units, to shares of each function's whole integral."""
        scales, totals = np.exp(self.tops - self.tops.max()), self.totals
        return (scales * values.T).T / np.where(totals > 0, totals, 1)


def nodes_of(corners: Floats) -> tuple[Floats, Floats]:
    """The points [box, node, axis] of the rule, and its weights [box, node]."""
    size, low, widths = corners.shape[2], corners[:, :1], np.diff(corners, axis=1)
    return low + widths * unit_nodes(size), widths.prod(axis=2) * reduce(np.kron, [_WEIGHTS] * size)


def batches(corners: Floats) -> list[Floats]:
    return np.array_split(corners, min(1 + len(corners) * ORDER ** corners.shape[2] // BATCH_POINTS, len(corners)))


def halves(corners: Floats, axes: Ints) -> Floats:
    """Each box cut in two across its one of `axes`."""
    each, lower, upper = np.arange(len(corners)), corners.copy(), corners.copy()
    lower[each, 1, axes] = upper[each, 0, axes] = corners[each, :, axes].mean(axis=1)
    return np.concatenate([lower, upper])


def joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def measured(integrand: Integrand, corners: Floats) -> Boxes:
    return joined([_measure(integrand, batch) for batch in batches(corners)])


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
        ridges[:, axis] = _rise(integrand, points.reshape(count, *shape, size), logs.reshape(count, *shape), tops)
    sizes, faces = np.abs(values), _faces(size)
    exits = faces[np.arange(len(faces)), sizes[..., faces].argmax(axis=-1)]
    heights = tops[:, None] + log_of(sizes.max(axis=2))
    exit_heights = tops[:, None, None] + log_of(np.take_along_axis(sizes, exits, axis=2))
    sums, sizes = (np.einsum("bfn,bn->bf", each, weights) for each in (values, sizes))
    return Boxes(corners, tops, sums, sizes, errors, ridges, heights, exits, exit_heights)


@cache
def unit_nodes(size: int) -> Floats:
    """[node, axis] in the unit cube."""
    return np.stack(np.meshgrid(*[(_NODES + 1) / 2] * size, indexing="ij"), axis=-1).reshape(-1, size)


@cache
def _faces(size: int) -> Ints:
    """[face, :]: the nodes on each face of a box."""
    return np.array([np.flatnonzero(along == end) for along in unit_nodes(size).T for end in (0, 1)])


def _rise(integrand: Integrand, points: Floats, logs: Floats, tops: Floats) -> Floats:
    """How far above its top the log weight gets between nodes, for `logs[box, :, node, :]` less that top.

    A parabola through each peak and its neighbours gives a generous bound. Where that is high, a search gives the fact.
    """
    before, here, after = logs[:, :, :-2], logs[:, :, 1:-1], logs[:, :, 2:]
    with np.errstate(invalid="ignore", over="ignore"):
        reach = here + (2 * here - before - after) / 4
    reach = np.where((here > before) & (here > after) & np.isfinite(reach), reach, 0).reshape(len(logs), -1)
    rises = reach.max(axis=1).clip(0)
    box = np.flatnonzero(rises > 1)
    if len(box):
        i, node, j = np.unravel_index(reach[box].argmax(axis=1), here.shape[1:])
        first, middle, last = (points[box, i, node + step, j] for step in range(3))
        best, span, each = logs[box, i, node + 1, j] + tops[box], last - first, np.arange(len(box))
        for _ in range(SEARCH_STEPS):
            span = span / 2
            trials = (middle[:, None] + span[:, None] * [[-1], [0], [1]]).clip(first[:, None], last[:, None])
            heights = np.insert(integrand(trials[:, ::2])[0], 1, best, axis=1)
            middle, best = trials[each, heights.argmax(axis=1)], heights.max(axis=1)
        rises[box] = (best - tops[box]).clip(0)
    return rises
