"""Finding the modes of a function of a few unbounded variables, and how wide they are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from bridge.core.arrays import Floats

#: From points [point, variable] to their log densities, which are never NaN.
LogDensity = Callable[[Floats], Floats]

#: How many peaks are climbed, in a full search and in a rough one.
MOST_PEAKS, FEW_PEAKS = 200, 6
CLIMBING_STEPS = 400

#: Modes lower than the highest by more than this, in logs, hold no mass that matters.
DEPTH = 200.0


class Modes(NamedTuple):
    """Highest first: `points` and `widths` are [mode, variable]. A width is about the sd along that axis."""

    points: Floats
    widths: Floats
    heights: Floats


def find_modes(log_density: LogDensity, landmarks: list[Floats], points: float, *, roughly: bool = False) -> Modes:
    """Scan a grid of about this many points, on all scales and through each axis's landmarks, and climb its peaks."""
    axes = [_axis(marks, round(points ** (1 / len(landmarks)))) for marks in landmarks]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    heights = log_density(grid.reshape(-1, len(axes))).reshape(grid.shape[:-1])
    peaks = np.argwhere((heights == maximum_filter(heights, size=3, mode="nearest")) & (heights > -np.inf))
    if not len(peaks):
        return Modes(grid[:0], grid[:0], np.zeros(0))
    peaks = peaks[
        np.lexsort((np.abs(grid[*peaks.T]).sum(axis=1), -heights[*peaks.T]))[: FEW_PEAKS if roughly else MOST_PEAKS]
    ]
    spacings = np.column_stack([np.gradient(axis)[at] for axis, at in zip(axes, peaks.T, strict=True)])
    tops, top_heights = _climb(log_density, grid[*peaks.T], spacings / 4, 1e-4 if roughly else 1e-15)
    order = np.argsort(-top_heights, kind="stable")
    order = order[top_heights[order] >= top_heights.max() - DEPTH]
    return _distinct(Modes(tops[order], _widths(log_density, tops[order], top_heights[order]), top_heights[order]))


def _axis(landmarks: Floats, count: int) -> Floats:
    """Evenly spaced near 0, geometrically from 1e-6 to 1e9 either way, and some of the landmarks."""
    marks = landmarks[np.linspace(0, len(landmarks) - 1, min(len(landmarks), count // 3 + 1)).astype(int)]
    far = np.geomspace(1e-6, 1e9, count // 3 + 2)
    return np.unique(np.concatenate([np.linspace(-10, 10, count // 3 | 1), far, -far, marks]))


def _climb(log_density: LogDensity, starts: Floats, steps: Floats, level: float) -> tuple[Floats, Floats]:
    """Nelder and Mead's simplex search from every start at once. SciPy's would call the density point by point."""
    count, size = starts.shape
    each = np.arange(count)

    def heights_of(points: Floats) -> Floats:
        return log_density(points.reshape(-1, size)).reshape(points.shape[:-1])

    simplex = starts[:, None] + np.eye(size + 1, size, -1) * steps[:, None]
    heights = heights_of(simplex)
    for turn in range(CLIMBING_STEPS):
        order = each[:, None], np.argsort(-heights, axis=1, kind="stable")
        simplex, heights = simplex[order], heights[order]
        if (heights[:, -1] >= heights[:, 0] - level).all() and turn > 60:  # a simplex can be level by chance
            break
        centre = simplex[:, :-1].mean(axis=1, keepdims=True)
        trials = centre + np.array([[1], [2], [0.5], [-0.5]]) * (centre - simplex[:, -1:])
        tried = heights_of(trials)
        best = tried.argmax(axis=1)
        better = tried[each, best] > heights[:, -1]
        simplex[better, -1], heights[better, -1] = trials[each, best][better], tried[each, best][better]
        if not better.all():
            simplex[~better] = (simplex[~better] + simplex[~better, :1]) / 2
            heights[~better] = heights_of(simplex[~better])
    best = heights.argmax(axis=1)
    return simplex[each, best], heights[each, best]


def _widths(log_density: LogDensity, points: Floats, heights: Floats) -> Floats:
    """Along each axis, the first power of 2 by which the log density has fallen by 1/2, on its gentler side."""
    size, steps = points.shape[1], np.exp2(np.linspace(-60, 60, 121))
    offsets = np.multiply.outer([-1, 1], steps)[:, None, :, None] * np.eye(size)[:, None]  # side, axis, step, variable
    probes = points[:, None, None, None] + offsets
    fallen = log_density(probes.reshape(-1, size)).reshape(probes.shape[:-1]) < heights[:, None, None, None] - 0.5
    fallen[..., -1] = True
    return steps[fallen.argmax(axis=-1)].max(axis=1)


def _distinct(modes: Modes) -> Modes:
    """Drop each mode that lies within the width of a higher one, unless it is much narrower."""
    kept: list[int] = []
    for mode, (point, width) in enumerate(zip(modes.points, modes.widths, strict=True)):
        reach = np.minimum(modes.widths[kept], 4 * width)
        if not (np.abs(modes.points[kept] - point) <= reach).all(axis=1).any():
            kept.append(mode)
    return Modes(*(array[kept] for array in modes))


def principal_axes(log_density: LogDensity, modes: Modes, always: bool = False) -> Floats:
    """A matrix A such that the highest mode is round in z, where point = mode + A z.

    It is diagonal unless the mode is a narrow ridge, since kinks and cliffs tend to follow the variables' own axes.
    With `always`, any mode that is curved in all directions is made round.
    """
    point, width = modes.points[0], modes.widths[0]
    steps = np.diag(width) / 2
    corners = np.array([[a * steps[:, None] + b * steps for b in (1, -1)] for a in (1, -1)])
    heights = log_density(point + corners.reshape(-1, len(point))).reshape(corners.shape[:-1])
    if np.isfinite(heights).all():
        curvatures, directions = np.linalg.eigh(heights[0, 1] + heights[1, 0] - heights[0, 0] - heights[1, 1])
        if curvatures[0] > 0 and (always or curvatures[0] < curvatures[-1] / 30):
            return width[:, None] * directions / np.sqrt(curvatures)
    return np.diag(width)
