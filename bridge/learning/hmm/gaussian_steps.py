"""The M step and the random starts of Gaussian emissions."""

from functools import cached_property

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.learning.hmm.clusters import clustered, thinned
from bridge.learning.hmm.emission_steps import EmissionSteps
from bridge.learning.tables import NO_DATA
from bridge.models.emissions import Gaussian
from bridge.models.emissions.family import by_dimension
from bridge.models.emissions.gaussian import patterns
from bridge.models.emissions.weighted_sums import moments


class GaussianSteps(EmissionSteps):
    parts = ("means", "covariances")

    @cached_property
    def floor(self) -> Floats:
        """[D]: the least variance. Without one, a state on a single point would have infinite likelihood.

        It follows the gaps between neighbouring values, the usual and the tightest, not the overall variance, which
        outliers and wide or well separated states inflate. It never exceeds the template's, or the first iteration
        could lose likelihood.
        """
        spreads = []
        for column in self.values.T:
            seen = column[~np.isnan(column)]
            few, many = np.unique(thinned(seen, 100)), np.unique(thinned(seen, 2000))
            usual = np.median(np.diff(few)) if len(few) > 1 else 0.1
            least = min(0.01 * usual, 0.1 * (many[3:] - many[:-3]).min(initial=np.inf))
            spreads.append(max(least, 1e-11 * np.median(np.abs(few)) if len(few) else 0, 1e-150))
        floor = np.square(spreads)
        if self.template.correlated:
            return floor * min(1.0, np.linalg.eigvalsh(self.template.covariances / _outer_root(floor)).min())
        return np.minimum(floor, self.template.variances.min(axis=0))

    @property
    def parameters(self) -> int:
        size, width = self.template.centres.shape
        spread = width * (width + 1) // 2 if self.template.correlated else width
        return size * (width * ("means" not in self.fixed) + spread * ("covariances" not in self.fixed))

    def estimate(self, old: Gaussian, beliefs: Floats) -> Gaussian:
        return self._shaped(*(self._correlated if old.correlated else self._independent)(old, beliefs))

    def random(self, rng: np.random.Generator) -> Gaussian:
        centres, spread = clustered(self.values, self.template.state_count, rng)
        variances = np.maximum(spread * rng.uniform(1, 4, (len(centres), 1)), self.floor)
        return self._shaped(
            centres, variances[..., None] * np.eye(len(spread)) if self.template.correlated else variances
        )

    def collapsed(self, emissions: Gaussian) -> Bools:
        if "covariances" in self.fixed:
            return super().collapsed(emissions)
        if emissions.correlated:
            return np.linalg.eigvalsh(emissions.covariances / _outer_root(self.floor))[:, 0] < 1.01
        return (emissions.variances / self.floor).min(axis=1) <= 1

    def _shaped(self, means: Floats, covariances: Floats) -> Gaussian:
        """In the template's shapes, and with its numbers where they are fixed."""
        given = {"means": means, "covariances": covariances}
        kept = {part: getattr(self.template, part) for part in given}
        return Gaussian(
            *(kept[part] if part in self.fixed else given[part].reshape(kept[part].shape) for part in given)
        )

    def _independent(self, old: Gaussian, beliefs: Floats) -> tuple[Floats, Floats]:
        means = by_dimension(old.means)
        for _ in range(3):
            weights, *sums = moments(self.values, beliefs, means)
            seen = weights > NO_DATA
            shifts, squares = (np.divide(each, weights, out=np.zeros_like(each), where=seen) for each in sums)
            if "means" in self.fixed:
                shifts[:] = 0.0
            means, variances = means + shifts, squares - shifts**2
            if (squares <= 1e3 * variances).all():  # else the subtraction lost digits: sum again about the new means
                break
        return means.T, np.where(seen.T, np.maximum(variances.T, self.floor), old.variances)

    @cached_property
    def _patterns(self) -> list[tuple[Bools, Ints]]:
        return [(seen, steps) for seen, steps in patterns(self.values) if seen.any()]

    def _correlated(self, old: Gaussian, beliefs: Floats) -> tuple[Floats, Floats]:
        """A missing entry counts as its conditional mean, and adds its conditional covariance."""
        means, covariances = np.array(old.means), np.array(old.covariances)
        filled, observed = np.nan_to_num(self.values), self.observed()
        for state, weights in enumerate(beliefs.T):
            weights = weights * observed
            if (total := weights.sum()) <= NO_DATA:
                continue
            weights /= total
            covariance = np.zeros_like(covariances[state])
            for seen, steps in self._patterns:
                if not seen.all():
                    filled[np.ix_(steps, ~seen)], left = old.conditional(state, self.values[steps], seen)
                    covariance[np.ix_(~seen, ~seen)] += weights[steps].sum() * left
            if "means" not in self.fixed:
                means[state] = np.einsum("t,td->d", weights, filled)  # BLAS would round by the number of cores
            gaps = filled - means[state]
            covariances[state] = _raised(covariance + (gaps.T * weights) @ gaps, self.floor)
        return means, covariances


def _outer_root(variances: Floats) -> Floats:
    return np.outer(np.sqrt(variances), np.sqrt(variances))


def _raised(covariance: Floats, floor: Floats) -> Floats:
    """The most likely covariance among those that exceed diag(floor) in every direction."""
    unit = _outer_root(floor + 1e-12 * covariance.diagonal())  # the second term keeps it invertible in doubles
    spreads, axes = np.linalg.eigh(covariance / unit)
    covariance = covariance + (axes * np.maximum(1 - spreads, 0)) @ axes.T * unit
    return (covariance + covariance.T) / 2
