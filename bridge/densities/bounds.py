"""Fixed bounds of continuous variables, and the map between x within them and an unconstrained y."""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats

# Beyond these, exp(y) underflows or its square overflows.
_LEAST, _MOST = -700.0, 230.0


class Bounds(NamedTuple):
    """low < x < high. As in PyMC, the unbounded y is x, the log distance to one bound, or a logit between two."""

    low: Floats
    high: Floats

    def contain(self, x: Floats) -> Bools:
        """[..., variable] to [...]."""
        return np.asarray(((self.low < x) & (x < self.high)).all(axis=-1))

    def unbounded(self, x: Floats) -> Floats:
        above, below = np.isfinite(self.low), np.isfinite(self.high)
        with np.errstate(divide="ignore", invalid="ignore"):
            up, down = np.log(np.where(above, x - self.low, 1)), np.log(np.where(below, self.high - x, 1))
        return np.where(above, up - down, np.where(below, down, x))

    def bounded(self, y: Floats) -> tuple[Floats, Floats]:
        """x, and log |det dx/dy|, which is -inf where x is out of the range of floats."""
        x, log_slope = y.copy(), np.zeros(y.shape[:-1])
        for v in np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high)):
            low, high, given = self.low[v], self.high[v], y[..., v]
            if np.isfinite(low) and np.isfinite(high):
                used = given.clip(_LEAST, -_LEAST)
                odds = np.exp(-np.abs(used))
                gap = (high - low) * odds / (1 + odds)
                inside, slope = np.where(used < 0, low + gap, high - gap), gap / (1 + odds)
            else:
                used = given.clip(_LEAST, _MOST)
                slope = np.exp(used)
                inside = low + slope if np.isfinite(low) else high - slope
            x[..., v] = inside.clip(np.nextafter(low, high), np.nextafter(high, low))
            log_slope += np.log(slope, out=np.full(slope.shape, -np.inf), where=(used == given) & (slope > 0))
        return x, log_slope

    def chain_rule(self, y: Floats, gradient: Floats) -> Floats:
        """From the gradient of log p(x) to that of log p(y) = log p(x) + log |det dx/dy|."""
        above, below, result = np.isfinite(self.low), np.isfinite(self.high), gradient.copy()
        one, both = above ^ below, above & below
        result[..., one] = gradient[..., one] * np.where(above[one], 1, -1) * np.exp(y[..., one]) + 1
        slopes = (self.high - self.low)[both] / (2 * np.cosh(y[..., both] / 2)) ** 2
        result[..., both] = gradient[..., both] * slopes - np.tanh(y[..., both] / 2)
        return result

    def gaps(self, x: Floats) -> Floats:
        """The distance of each value from its nearest bound."""
        return np.minimum(x - self.low, self.high - x)

    def at_edge(self, x: Floats) -> Bools:
        """[..., variable] to [...]: whether a point is nearly as close to a bound, or as far out, as floats allow."""
        nearest = self.gaps(x)
        return np.asarray(((nearest < 1e-13 * np.abs(x)) | (nearest < 1e-260) | (np.abs(x) > 1e80)).any(axis=-1))
