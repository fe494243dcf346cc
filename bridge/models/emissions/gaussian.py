"""Emissions that are real numbers or vectors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.codes import Listed
from bridge.core.errors import ModelError
from bridge.core.names import Names
from bridge.models import checks
from bridge.models.emissions.family import Emissions, by_dimension, mixture_moments, numeric, per_state, refuse_values
from bridge.models.stochastic import frozen

#: The square of anything larger would overflow.
LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class Gaussian(Emissions):
    """`means` is [K] or [K, D]. `covariances` has the same shape and holds variances, or is [K, D, D].

    Any entry of an observed vector may be missing.
    """

    means: Any
    covariances: Any

    def __post_init__(self) -> None:
        self._keep_labels("means", "covariances")
        means = per_state(self.means, "means")
        given = checks.numbers(self.covariances, "`covariances`", variable="covariances")
        size, width = len(means), means.size // len(means)
        if given.shape not in ((size, width), (size, width, width), (size,) if width == 1 else None):
            raise ModelError(
                f"The shape of `covariances` is {given.shape}, but it must be {means.shape} for variances, "
                f"or {(size, width, width)} for full matrices.",
                variable="covariances",
            )
        for state, covariance in enumerate(given):
            if not _is_covariance(covariance):
                rule = "a symmetric, positive definite matrix" if given.ndim == 3 else "finite and above 0"
                raise ModelError(f"The covariance of state {state} is not {rule}.", variable="covariances", row=state)
        self._settle(means=means, covariances=frozen(given))

    @property
    def state_count(self) -> int:
        return len(self.means)

    @property
    def width(self) -> int:
        return self.means.size // len(self.means)

    @property
    def centres(self) -> Floats:
        """The means as [K, D]."""
        return self.means.reshape(len(self.means), -1)

    @property
    def variances(self) -> Floats:
        """[K, D]."""
        full = self.covariances.ndim == 3
        return self.covariances.diagonal(axis1=1, axis2=2) if full else self.covariances.reshape(len(self.means), -1)

    @cached_property
    def correlated(self) -> bool:
        """Whether there are several dimensions with full matrices."""
        return self.covariances.ndim == 3 and self.covariances.shape[1] > 1

    def encode(self, observations: Listed, states: Names) -> Floats:
        values = numeric(observations, self.width)
        refuse_values(values, np.abs(values) > LARGEST, f"an observation must lie within ±{LARGEST:g}")
        return values

    def log_likelihoods(self, encoded: Floats) -> tuple[Floats, Ints]:
        from bridge.models.emissions import densities

        if not self.correlated:
            logs = densities.independent_normal(encoded, *self._independent)
        elif not np.isnan(encoded).any():
            logs = densities.correlated_normal(encoded, *self._whole)
        else:
            logs = np.zeros((len(encoded), self.state_count))
            for seen, steps in patterns(encoded):
                logs[steps] = densities.correlated_normal(encoded[steps].compress(seen, axis=1), *self._marginal(seen))
        return logs, np.arange(len(encoded))

    def scipy_log_likelihoods(self, encoded: Floats) -> Floats:
        from scipy import stats

        values = np.reshape(encoded, (len(encoded), self.width))
        means, blank = self.means.reshape(self.state_count, -1), np.isnan(values)
        if self.covariances.ndim < 3:
            with np.errstate(over="ignore"):
                logs = stats.norm.logpdf(values[:, None], means, np.sqrt(self.covariances).reshape(means.shape))
            return logs.sum(axis=2, where=~blank[:, None])
        logs = np.zeros((len(values), self.state_count))
        kinds, kind = np.unique(~blank, axis=0, return_inverse=True)
        for number, seen in enumerate(kinds):
            steps = kind.ravel() == number
            for state in range(self.state_count if seen.any() else 0):
                # Given the matrix itself, SciPy would take columns in very different units for a singular one.
                root = np.linalg.cholesky(self.covariances[state][np.ix_(seen, seen)])
                normal = stats.multivariate_normal(means[state, seen], stats.Covariance.from_cholesky(root))
                with np.errstate(over="ignore"):
                    logs[steps, state] = normal.logpdf(values[np.ix_(steps, seen)])
        return logs

    def log_density(self, value: Floats | float, state: int) -> float:
        gap = np.ravel(value) - np.ravel(self.means[state])
        seen = ~np.isnan(gap)
        given = self.covariances[state]
        covariance = (given if given.ndim == 2 else np.diag(np.ravel(given)))[np.ix_(seen, seen)]
        with np.errstate(over="ignore"):
            distance = gap[seen] @ np.linalg.solve(covariance, gap[seen])
        return -0.5 * float(distance + np.linalg.slogdet(2 * math.pi * covariance)[1])

    @cached_property
    def _independent(self) -> tuple[Floats, Floats, Floats]:
        variances = by_dimension(self.variances)
        return by_dimension(self.means), variances**-0.5, -0.5 * np.log(2 * np.pi * variances)

    @cached_property
    def _whole(self) -> tuple[Floats, Floats, Floats]:
        return self._marginal(np.ones(self.means.shape[1], dtype=np.bool_))

    def _marginal(self, seen: Bools) -> tuple[Floats, Floats, Floats]:
        """What the kernel needs for the dimensions `seen`."""
        roots = np.linalg.cholesky(self.covariances[:, seen][:, :, seen])
        log_peaks = -np.log(np.sqrt(2 * np.pi) * roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return self.means[:, seen].T.copy(), np.linalg.inv(roots).transpose(1, 2, 0).copy(), log_peaks

    def conditional(self, state: int, values: Floats, seen: Bools) -> tuple[Floats, Floats]:
        """With full matrices: the means [steps, unseen] and covariance of what `values` lack, given the rest."""
        mean, covariance = self.means[state], self.covariances[state]
        across = covariance[np.ix_(seen, ~seen)]
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], across)
        left = covariance[np.ix_(~seen, ~seen)] - across.T @ slopes
        return mean[~seen] + (values[:, seen] - mean[seen]) @ slopes, left

    def draw(self, paths: Ints, encoded: Floats, rng: np.random.Generator) -> Floats:
        if not self.correlated:
            drawn = rng.normal(self.centres[paths], np.sqrt(self.variances)[paths])
            return np.where(np.isnan(encoded), drawn, encoded).reshape(*paths.shape, *self.means.shape[1:])
        drawn = np.tile(encoded, (len(paths), 1, 1))
        for seen, steps in patterns(encoded):
            for state in range(self.state_count):
                path, step = np.nonzero(paths[:, steps] == state)
                means, covariance = self.conditional(state, encoded[steps[step]], seen)
                noise = rng.standard_normal(means.shape) @ np.linalg.cholesky(covariance).T
                drawn[path[:, None], steps[step, None], np.flatnonzero(~seen)] = means + noise
        return drawn

    def predict(self, beliefs: Floats) -> dict[Any, Floats]:
        return mixture_moments(beliefs, self.centres, self.variances)


def patterns(values: Floats) -> Iterator[tuple[Bools, Ints]]:
    """Each set of dimensions that some steps have, and those steps."""
    seen = ~np.isnan(values)
    order = np.lexsort(seen.T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    return ((seen[steps[0]], steps) for steps in np.split(order, changes))


def _is_covariance(covariance: Floats) -> bool:
    variances = covariance.diagonal() if covariance.ndim == 2 else covariance
    if not (np.isfinite(covariance).all() and (variances > 0).all()):
        return False
    if covariance.ndim < 2:
        return True
    correlations = covariance / np.outer(np.sqrt(variances), np.sqrt(variances))
    return bool(np.abs(correlations - correlations.T).max() < 1e-6 and np.linalg.eigvalsh(correlations)[0] > 1e-14)
