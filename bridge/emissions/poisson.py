"""Emissions that are counts."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.core.codes import Listed
from bridge.core.errors import ModelError
from bridge.core.jit import compiled
from bridge.core.names import Names
from bridge.core.values import Frozen
from bridge.emissions.estimation import NO_DATA, updated
from bridge.emissions.family import Emissions
from bridge.emissions.learner import Learner, Prior
from bridge.emissions.numeric import by_dimension, numeric, per_state, refuse_values


@dataclass(frozen=True, eq=False)
class Poisson(Emissions):
    """`rates` is [K], or [K, D] for D counts that are independent given the state."""

    rates: Any

    def __post_init__(self) -> None:
        self._keep_labels("rates")
        rates = per_state(self.rates, "rates")
        if rates.min() < 0:
            raise ModelError(f"`rates` holds {rates.min():g}; a rate must be 0 or more.", variable="rates")
        self._settle(rates=rates)

    @property
    def state_count(self) -> int:
        return len(self.rates)

    @property
    def width(self) -> int:
        return self.rates.size // len(self.rates)

    @cached_property
    def _parameters(self) -> tuple[Floats, Floats]:
        rates = by_dimension(self.rates)
        return rates, log_of(rates)

    def encode(self, observations: Listed, states: Names) -> Floats:
        counts = numeric(observations, self.width)
        wrong = (counts < 0) | (counts > np.floor(counts)) | (counts > 2.0**53)
        refuse_values(counts, wrong, "a count is a whole number from 0 to 9e15")
        return counts

    def log_likelihoods(self, encoded: Floats) -> tuple[Floats, Ints]:
        return _logs(encoded, *self._parameters), np.arange(len(encoded))

    def scipy_log_likelihoods(self, encoded: Floats) -> Floats:
        from scipy.stats import poisson

        counts = np.reshape(encoded, (len(encoded), 1, self.width))
        logs = poisson.logpmf(np.nan_to_num(counts), self.rates.reshape(self.state_count, -1))
        return logs.sum(axis=2, where=~np.isnan(counts))

    def log_density(self, value: Floats | float, state: int) -> float:
        total = 0.0
        for count, rate in zip(np.ravel(value).tolist(), np.ravel(self.rates[state]).tolist(), strict=True):
            if math.isnan(count):
                continue
            if count and not rate:
                return -math.inf
            total += count * math.log(rate or 1.0) - rate - math.lgamma(count + 1)
        return total

    def draw(self, paths: Ints, encoded: Floats, rng: np.random.Generator) -> Ints:
        known = encoded.reshape(len(encoded), *self.rates.shape[1:])
        return np.where(np.isnan(known), rng.poisson(self.rates[paths]), known).astype(np.int64)

    def moments(self) -> tuple[Floats, Floats]:
        rates = self.rates.reshape(self.state_count, -1)
        return rates, rates

    def cdf(self, values: Floats) -> Floats:
        from scipy.special import pdtr

        counts = np.floor(values)[..., None, :]
        return np.where(counts < 0, 0.0, pdtr(np.maximum(counts, 0), self.moments()[0]))

    @classmethod
    def blank(cls, size: int, observations: Listed) -> Self:
        width = numeric(observations).shape[1]
        return cls(np.ones((size, width) if width > 1 else size))

    def learner(
        self, values: Floats, fixed: Collection[str] = (), priors: Mapping[str, ArrayLike] = Frozen()
    ) -> "PoissonLearner":
        return PoissonLearner(self, values, fixed, priors)


class PoissonLearner(Learner[Poisson]):
    """A rate is the weighted mean of the counts. A rate that is zero in the template stays zero."""

    @cached_property
    def free(self) -> dict[str, Bools]:
        return {"rates": (self.template.parts["rates"] > 0) & self.learns("rates")}

    def estimate(self, old: Poisson, weights: Floats) -> Poisson:
        rates = old.moments()[0]
        totals, sums, _ = self.sums(weights, np.zeros_like(rates))
        learnt = self.free["rates"] & (totals > NO_DATA)
        return updated(old, rates=np.divide(sums, totals, out=np.array(rates), where=learnt).reshape(old.rates.shape))

    def priors(self) -> dict[str, Prior]:
        largest = self.extremes[1]
        return {"rates": Prior(positive=True, centre=largest + 1, spread=largest + 1)}

    def slopes(self, family: Poisson, weights: Floats) -> dict[str, Floats]:
        return {"rates": self.sums(weights, family.parts["rates"])[1]}

    def information(self, family: Poisson) -> dict[str, Floats]:
        return family.parts


@compiled(work=lambda counts, rates, _: len(counts) * rates.size)
def _logs(counts: Floats, rates: Floats, log_rates: Floats) -> Floats:
    """Log probabilities [steps, K]. The parameters are [D, K]."""
    logs = np.zeros((len(counts), rates.shape[1]))
    for t in range(len(counts)):
        for d in range(len(rates)):
            count = counts[t, d]
            if not math.isnan(count):
                log_factorial = math.lgamma(count + 1.0)
                for k in range(rates.shape[1]):
                    logs[t, k] += (count * log_rates[d, k] if count else 0.0) - rates[d, k] - log_factorial
    return logs
