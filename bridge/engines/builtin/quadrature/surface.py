"""A density of up to three variables as a surface over unbounded ones, with coordinates fitted to its modes."""

from itertools import pairwise, product

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.clock import Clock
from bridge.core.errors import NoFeasibleState, NotApplicable, TooLarge
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.quadrature.boxes import ORDER, halves
from bridge.engines.builtin.quadrature.modes import Modes, find_modes, principal_axes
from bridge.models.continuous import Continuous

MOST_VARIABLES = 3

#: Points for the search for modes, by dimension, and for integration. A costly density gets fewer: MOST_WORK.
SCAN_POINTS, MOST_POINTS, MOST_WORK = (100_000, 400_000, 700_000), 1e7, 3e9

#: The first cuts along each axis of t.
FIRST_CUTS = (-40, -6, -3, -1.5, 0, 1.5, 3, 6, 40)

#: The operations that a thrifty search and integration may spend.
THRIFTY_WORK = 1e8

#: No call of the density has more than this many times as many points as the largest before it.
GROWTH = 16

#: A call that takes this many seconds tells the density's pace.
TELLING = 0.05


def require_integrable(problem: Continuous) -> None:
    if len(problem.free) > MOST_VARIABLES:
        raise TooLarge(
            f"Quadrature handles up to {MOST_VARIABLES} unobserved continuous variables, and this model has "
            f'{len(problem.free)}. Try method="nuts".'
        )
    if problem.coupled:
        raise NotApplicable(
            f"Quadrature needs fixed bounds for each variable, and {problem.coupled[0]!r} has other constraints. "
            'Try method="nuts".'
        )


class Surface:
    """The log density of the unbounded variables y, or without the `jacobian` that of x at y, and its `modes`.

    Integration is over t, where y = mode + axes sinh(t), so that a few boxes reach from the highest mode to 1e17 of
    its widths. A `thrifty` surface that `is_costly` cannot afford those boxes, and t is then scaled for a lattice.
    """

    def __init__(
        self, problem: Continuous, *, jacobian: bool = True, thrifty: bool = False, limits: Limits = DEFAULT_LIMITS
    ) -> None:
        require_integrable(problem)
        self.problem, self.jacobian = problem, jacobian
        self.clock, self.timed, self.pace = Clock(limits.time_allowed()), 1, 0.0
        self.budget = min(MOST_POINTS, (THRIFTY_WORK if thrifty else MOST_WORK) / problem.work)
        self.expected = self.budget / 2 if thrifty else 0.0  # the points that are still likely to come
        self.is_costly = thrifty and self.budget < (ORDER * (len(FIRST_CUTS) - 1)) ** len(problem.free)
        with np.errstate(all="ignore"):
            self.modes = self._modes()
            self.axes = principal_axes(self.heights, self.modes, always=self.is_costly)
        self.axes *= 2 if self.is_costly else 1
        self.summit = problem.bounds.bounded(self.modes.points[:1])[0][0]

    @property
    def has_one_peak(self) -> bool:
        """Whether the other modes hold too little to matter, even to a variance."""
        points, widths, heights = self.modes
        distances = (((points - points[0]) / widths[0]) ** 2).sum(axis=1)
        effects = heights + np.log(widths).sum(axis=1) + np.log1p(distances)
        return bool((effects[distances > 1] < effects[0] - 12).all())

    def heights(self, y: Floats) -> Floats:
        return np.fmax(self._at_unbounded(y)[1], -np.inf)

    def at(self, t: Floats) -> tuple[Floats, Floats]:
        """x[..., variable], and the log density of t, which is NaN where the formula is undefined or overflows."""
        x, logs = self._at_unbounded(self.modes.points[0] + np.sinh(t) @ self.axes.T)
        return x, logs + np.log(np.cosh(t).prod(axis=-1)) + np.linalg.slogdet(self.axes)[1]

    def first_boxes(self) -> Floats:
        """The corners of boxes that cover t, and around each mode are no wider than the mode."""
        corners = np.array(list(product(pairwise(FIRST_CUTS), repeat=len(self.axes)))).swapaxes(1, 2)
        inverse = np.linalg.inv(self.axes)
        for point, widths in zip(self.modes.points[1:], self.modes.widths[1:], strict=True):
            z, reach = inverse @ (point - self.modes.points[0]), 2 * np.abs(inverse) @ widths
            low, high = np.arcsinh(z - reach), np.arcsinh(z + reach)
            while True:
                coarseness = (corners[:, 1] - corners[:, 0]) / np.maximum(high - low, 1e-13)
                cut = ((corners[:, 0] <= high) & (low <= corners[:, 1])).all(axis=1) & (coarseness.max(axis=1) > 1)
                if not cut.any():
                    break
                corners = np.concatenate([corners[~cut], halves(corners[cut], coarseness[cut].argmax(axis=1))])
        return corners

    def _at_unbounded(self, y: Floats) -> tuple[Floats, Floats]:
        x, log_slopes = self.problem.bounds.bounded(y)
        logs = self._log_densities(x.reshape(-1, x.shape[-1])).reshape(log_slopes.shape)
        return x, np.where(logs < np.inf, logs, np.nan) + (log_slopes if self.jacobian else 0)

    def _log_densities(self, x: Floats) -> Floats:
        """A job that would pass the time limit is refused as soon as the density's pace is known."""
        parts = [np.zeros(0)]
        while len(x):
            self.clock.require(
                self.pace * max(len(x), self.expected), "Quadrature", 'Raise `time_limit`, or use method="nuts".'
            )
            count, timer = min(len(x), GROWTH * self.timed), Clock()
            parts.append(self.problem.log_densities(x[:count]))
            if count > self.timed:  # the first call also builds the function, and a quick one is mostly overhead
                self.pace = timer.spent / count if self.timed > 1 and timer.spent > TELLING else 0.0
                self.timed = count
            x, self.expected = x[count:], self.expected - count
        return np.concatenate(parts)

    def _modes(self) -> Modes:
        size, marks = len(self.problem.free), np.union1d(self.problem.landmarks, -self.problem.landmarks)
        marks = np.union1d(marks, marks[:-1] / 2 + marks[1:] / 2)  # for the likes of switch((a < x) & (x < b), ...)
        landmarks = [
            axis[np.isfinite(axis)] for axis in self.problem.bounds.unbounded(marks[:, None] + np.zeros(size)).T
        ]
        modes = find_modes(self.heights, landmarks, min(SCAN_POINTS[size - 1], self.budget / 4), roughly=self.is_costly)
        if not len(modes.points):
            raise NoFeasibleState(
                "The search found no point of positive density. Check the evidence, give tighter bounds, or write "
                "the density in logs (pymc.math.logaddexp), so that it does not underflow."
            )
        return modes
