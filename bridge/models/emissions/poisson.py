"""Emissions that are counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.codes import Listed
from bridge.core.errors import ModelError
from bridge.core.names import Names
from bridge.models.emissions.family import Emissions, by_dimension, mixture_moments, numeric, per_state, refuse_values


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
        from bridge.models.emissions.densities import poisson

        return poisson(encoded, *self._parameters), np.arange(len(encoded))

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

    def predict(self, beliefs: Floats) -> dict[Any, Floats]:
        rates = self._parameters[0].T
        return mixture_moments(beliefs, rates, rates)
