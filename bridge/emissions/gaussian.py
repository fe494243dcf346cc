"""Emissions that are real numbers or vectors."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bridge.core import checks
from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.checks import frozen
from bridge.core.codes import Listed
from bridge.core.errors import ModelError, NotApplicable
from bridge.core.jit import compiled
from bridge.core.names import Names
from bridge.core.values import Frozen
from bridge.emissions.estimation import NO_DATA, updated
from bridge.emissions.family import Emissions
from bridge.emissions.learner import Learner, Prior, thinned
from bridge.emissions.numeric import BLOCK, by_dimension, numeric, per_state, refuse_values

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
        if not (valid := _are_covariances(given)).all():
            state = int(valid.argmin())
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
        if not self.correlated:
            logs = np.empty((len(encoded), self.state_count))  # NumPy allocates large arrays faster than a kernel does
            _independent_logs(encoded, *self._independent, logs)
        elif not np.isnan(encoded).any():
            logs = _correlated_logs(encoded, *self._whole)
        else:
            logs = np.zeros((len(encoded), self.state_count))
            for seen, steps in patterns(encoded):
                logs[steps] = _correlated_logs(encoded[steps].compress(seen, axis=1), *self._marginal(seen))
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

    def moments(self) -> tuple[Floats, Floats]:
        return self.centres, self.variances

    def cdf(self, values: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr((values[..., None, :] - self.centres) / np.sqrt(self.variances))

    @classmethod
    def blank(cls, size: int, observations: Listed) -> Self:
        # Values that `encode` will refuse, naming their step, must not spoil the template first.
        values = np.ma.masked_invalid(thinned(numeric(observations), 10_000).clip(-LARGEST, LARGEST))
        mean, variance = values.mean(axis=0).filled(0.0), values.var(axis=0).filled(0.0)
        shape = (size, len(mean)) if len(mean) > 1 else (size,)
        return cls(np.resize(mean, shape), np.resize(np.where(variance > 1e-24 * mean**2, variance, 1.0), shape))

    def with_matrices(self) -> Self:
        """The same emissions, from variances, with full covariance matrices."""
        return self.replaced(means=self.centres, covariances=self.variances[..., None] * np.eye(self.width))

    def learner(
        self, values: Floats, fixed: Collection[str] = (), priors: Mapping[str, ArrayLike] = Frozen()
    ) -> "GaussianLearner":
        return GaussianLearner(self, values, fixed, priors)

    @property
    def parts(self) -> dict[str, Floats]:
        """Correlations are left out."""
        return {"means": self.centres, "sds": np.sqrt(self.variances)}

    def with_parts(self, parts: Mapping[str, Floats]) -> Self:
        if self.correlated:
            raise NotApplicable("Means and sds alone do not give full covariance matrices.")
        sds = parts["sds"]
        unchanged = np.array_equal(sds, np.sqrt(self.variances))  # fixed variances keep every digit
        return self.replaced(
            means=parts["means"].reshape(-1, *self.means.shape[1:]),
            covariances=(self.variances if unchanged else sds**2).reshape(-1, *self.covariances.shape[1:]),
        )


class GaussianLearner(Learner[Gaussian]):
    """Weighted means and covariances, with a floor under the variances."""

    #: A second, higher floor for each column, which `guarded` sets.
    guard: Floats | float = 0.0

    @property
    def fixable(self) -> Sequence[str]:
        return "means", "covariances"

    @cached_property
    def free(self) -> dict[str, Bools]:
        shape = self.template.centres.shape
        return {"means": np.full(shape, self.learns("means")), "sds": np.full(shape, self.learns("covariances"))}

    @property
    def parameters(self) -> int:
        size, width = self.template.centres.shape
        correlations = size * width * (width - 1) // 2 * (self.template.correlated and self.learns("covariances"))
        return super().parameters + correlations

    @property
    def constraints(self) -> Floats:
        held = self.template.covariances.reshape(self.template.state_count, -1) * (not self.learns("covariances"))
        return np.hstack([super().constraints, held])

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

    def estimate(self, old: Gaussian, weights: Floats) -> Gaussian:
        means, covariances = (self._correlated if old.correlated else self._independent)(old, weights)
        return updated(
            old,
            means=means.reshape(old.means.shape) if self.learns("means") else old.means,
            covariances=covariances.reshape(old.covariances.shape) if self.learns("covariances") else old.covariances,
        )

    def _independent(self, old: Gaussian, weights: Floats) -> tuple[Floats, Floats]:
        means = old.centres
        for _ in range(3):
            totals, *sums = self.sums(weights, means)
            seen = totals > NO_DATA
            shifts, squares = (np.divide(each, totals, out=np.zeros_like(each), where=seen) for each in sums)
            if not self.learns("means"):
                shifts[:] = 0.0
            means, variances = means + shifts, squares - shifts**2
            if (squares <= 1e3 * variances).all():  # else the subtraction lost digits: sum again about the new means
                break
        return means, np.where(seen, np.maximum(variances, np.maximum(self.floor, self.guard)), old.variances)

    @cached_property
    def _patterns(self) -> list[tuple[Bools, Ints]]:
        return [(seen, steps) for seen, steps in patterns(self.values) if seen.any()]

    def _correlated(self, old: Gaussian, weights: Floats) -> tuple[Floats, Floats]:
        """A missing entry counts as its conditional mean, and adds its conditional covariance."""
        means, covariances = np.array(old.means), np.array(old.covariances)
        filled, observed = np.nan_to_num(self.values), self.observed
        for state, column in enumerate(weights.T):
            shares = column * observed
            if (total := shares.sum()) <= NO_DATA:
                continue
            shares /= total
            covariance = np.zeros_like(covariances[state])
            for seen, steps in self._patterns:
                if not seen.all():
                    filled[np.ix_(steps, ~seen)], left = old.conditional(state, self.values[steps], seen)
                    covariance[np.ix_(~seen, ~seen)] += shares[steps].sum() * left
            if self.learns("means"):
                means[state] = np.einsum("t,td->d", shares, filled)  # BLAS would round by the number of cores
            gaps = filled - means[state]
            covariances[state] = _raised(covariance + (gaps.T * shares) @ gaps, np.maximum(self.floor, self.guard))
        return means, covariances

    def _at_floor(self, family: Gaussian) -> Bools:
        """[K, D]: the columns in which a state has no spread."""
        return (family.variances <= 1.01 * self.floor) & self.learns("covariances")

    def collapsed(self, family: Gaussian) -> Bools:
        if family.correlated and self.learns("covariances"):
            return np.linalg.eigvalsh(family.covariances / _outer_root(self.floor))[:, 0] < 1.01
        return np.asarray(self._at_floor(family).any(axis=1))

    def apart(self, family: Gaussian) -> Bools:
        (low, high), at_floor, margin = np.vstack(self.extremes), self._at_floor(family), np.sqrt(self.floor)
        for far in self.far_values:
            low[far.column], high[far.column] = far.low, far.high
        amid = (low + margin < family.centres) & (family.centres < high - margin) & ~at_floor.all(axis=0)
        return ~(at_floor & amid).any(axis=1)

    def widened(self, family: Gaussian, states: Bools, cases: Floats) -> Gaussian:
        """A state that has collapsed is widened only in the directions in which it has."""
        if not states.any() or not self.learns("covariances"):
            return family
        at_floor, collapsed = self._at_floor(family), self.collapsed(family)
        narrow = states[:, None] & (at_floor | ~collapsed[:, None])
        shares = cases[:, None] * ~(narrow | at_floor)
        totals = shares.sum(axis=0)
        usual = np.divide((shares * family.variances).sum(axis=0), totals, out=self._coarse.copy(), where=totals > 0.5)
        if not family.correlated:
            variances = np.where(narrow, np.maximum(usual, family.variances), family.variances)
            return family.replaced(covariances=variances.reshape(family.covariances.shape))
        covariances, unit = np.array(family.covariances), _outer_root(self.floor)
        pooled = np.diag(usual) if (states | collapsed).all() else covariances[~(states | collapsed)].mean(axis=0)
        for state in np.flatnonzero(states).tolist():
            spreads, axes = np.linalg.eigh(covariances[state] / unit)
            flat = axes[:, (spreads < 1.01) | ~collapsed[state]]
            if at_floor[state].any() or not collapsed.all():  # else the columns themselves are tied to each other
                covariances[state] += flat @ flat.T @ (pooled / unit) @ flat @ flat.T * unit
        return family.replaced(covariances=(covariances + covariances.transpose(0, 2, 1)) / 2)

    def guarded(self, families: Sequence[Gaussian]) -> Self:
        ordinary, guarded = np.ma.masked_invalid(self.values), copy.copy(self)
        for far in self.far_values:
            ordinary[far.steps, far.column] = np.ma.masked
        collapsed = np.vstack(list(map(self._at_floor, families))).any(axis=0)
        guarded.guard = ordinary.var(axis=0).filled(0.0) * collapsed
        return guarded

    @cached_property
    def _coarse(self) -> Floats:
        """[D]: the variance for where no state has any, which is that of half the least gap between two values."""
        gaps = [np.diff(np.unique(column[~np.isnan(column)])) for column in self.values.T]
        return np.maximum([(each.min() / 2) ** 2 if len(each) else 0.0 for each in gaps], self.floor)

    def profile(self, family: Gaussian) -> Floats:
        if not family.correlated:
            return super().profile(family)
        sds = np.sqrt(family.variances)
        correlations = family.covariances / sds[:, None] / sds[..., None]
        return np.hstack([super().profile(family), correlations.reshape(len(sds), -1) / 2])

    def priors(self) -> dict[str, Prior]:
        if self.template.correlated:
            raise NotApplicable('NUTS and ADVI take diagonal covariances. Fit full ones with method="em".')
        low, high = self.extremes
        width = np.where(high > low, high - low, 1.0)
        return {
            "means": Prior(positive=False, centre=(low + high) / 2, spread=width),
            "sds": Prior(positive=True, centre=width / 2, spread=width / 3),
        }

    def slopes(self, family: Gaussian, weights: Floats) -> dict[str, Floats]:
        totals, gaps, squares = self.sums(weights, family.centres)
        return {"means": gaps / family.variances, "sds": squares / family.variances - totals}

    def information(self, family: Gaussian) -> dict[str, Floats]:
        return {"means": 1 / family.variances, "sds": np.full(family.variances.shape, 2.0)}


def patterns(values: Floats) -> Iterator[tuple[Bools, Ints]]:
    """Each set of dimensions that some steps have, and those steps."""
    seen = ~np.isnan(values)
    order = np.lexsort(seen.T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    return ((seen[steps[0]], steps) for steps in np.split(order, changes))


def _are_covariances(given: Floats) -> Bools:
    """For each state, whether its variances or its matrix are valid."""
    entries = given.reshape(len(given), -1)
    variances = given.diagonal(axis1=1, axis2=2) if given.ndim == 3 else entries
    valid = np.asarray(np.isfinite(entries).all(axis=1) & (variances > 0).all(axis=1))
    if given.ndim < 3 or not valid.all():
        return valid
    sds = np.sqrt(variances)
    correlations = given / sds[:, None] / sds[..., None]
    symmetric = np.abs(correlations - correlations.transpose(0, 2, 1)).max(axis=(1, 2)) < 1e-6
    return symmetric & (np.linalg.eigvalsh(correlations)[:, 0] > 1e-14)


def _outer_root(variances: Floats) -> Floats:
    return np.outer(np.sqrt(variances), np.sqrt(variances))


def _raised(covariance: Floats, floor: Floats) -> Floats:
    """The most likely covariance among those that exceed diag(floor) in every direction."""
    unit = _outer_root(floor + 1e-12 * covariance.diagonal())  # the second term keeps it invertible in doubles
    spreads, axes = np.linalg.eigh(covariance / unit)
    covariance = covariance + (axes * np.maximum(1 - spreads, 0)) @ axes.T * unit
    return (covariance + covariance.T) / 2


@compiled(work=lambda values, means, *_: len(values) * means.size)
def _independent_logs(values: Floats, means: Floats, inverse_sds: Floats, log_peaks: Floats, logs: Floats) -> None:
    """Fill `logs` [steps, K]. The parameters are [D, K]; `log_peaks` is the log density at the mean."""
    width, size = means.shape
    columns, totals = np.empty((width, BLOCK)), np.empty(BLOCK)
    for first in range(0, len(values), BLOCK):
        rows, own = values[first : first + BLOCK], logs[first : first + BLOCK]
        for d in range(width):
            for t in range(len(rows)):
                columns[d, t] = rows[t, d]
        for k in range(size):
            totals[:] = 0.0
            for d in range(width):
                mean, inverse_sd, log_peak = means[d, k], inverse_sds[d, k], log_peaks[d, k]
                for t in range(len(rows)):
                    z = (columns[d, t] - mean) * inverse_sd
                    totals[t] += 0.0 if math.isnan(z) else log_peak - 0.5 * z * z
            for t in range(len(rows)):
                own[t, k] = totals[t]


@compiled(work=lambda values, means, whiteners, _: len(values) * whiteners.size)
def _correlated_logs(values: Floats, means: Floats, whiteners: Floats, log_peaks: Floats) -> Floats:
    """`means` is [D, K], `whiteners` [D, D, K] the inverse Cholesky factors, `log_peaks` [K]. No value is missing."""
    size = len(log_peaks)
    logs, z = np.empty((len(values), size)), np.empty(size)
    for t in range(len(values)):
        for k in range(size):
            logs[t, k] = log_peaks[k]
        for d in range(len(means)):
            for k in range(size):
                z[k] = 0.0
            for e in range(d + 1):
                value = values[t, e]
                for k in range(size):
                    z[k] += whiteners[d, e, k] * (value - means[e, k])
            for k in range(size):
                logs[t, k] -= 0.5 * z[k] * z[k]
    return logs
