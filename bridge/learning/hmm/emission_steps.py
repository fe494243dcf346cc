"""What EM asks of emissions, and its steps for symbols and counts."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from bridge.core.arrays import Bools, Floats
from bridge.learning.hmm.clusters import clustered
from bridge.learning.tables import NO_DATA, Table
from bridge.models.emissions import Categorical, Poisson
from bridge.models.emissions.family import by_dimension
from bridge.models.emissions.weighted_sums import moments, symbol_counts


class EmissionSteps(ABC):
    """What EM does with emissions like `template`, on the encoded `values`. `beliefs` is P(state) as [steps, K]."""

    #: The parts that can be fixed; "emissions" stands for them all.
    parts: ClassVar[tuple[str, ...]]

    def __init__(self, template: Any, values: Any, fixed: Collection[str], priors: Mapping[str, Any]) -> None:
        self.template, self.values, self.fixed, self.priors = template, values, fixed, priors

    @property
    @abstractmethod
    def parameters(self) -> int: ...

    @abstractmethod
    def estimate(self, old: Any, beliefs: Floats) -> Any:
        """The most likely emissions. A state with no data keeps the old ones."""

    @abstractmethod
    def random(self, rng: np.random.Generator) -> Any: ...

    def observed(self) -> Bools:
        return ~reduce(np.logical_and, map(np.isnan, self.values.T))

    def log_prior(self, emissions: Any) -> float:
        return 0.0

    def collapsed(self, emissions: Any) -> Bools:
        """The states whose spread is held up by the floor alone."""
        return np.zeros(emissions.state_count, dtype=np.bool_)


class CategoricalSteps(EmissionSteps):
    parts = ("emissions",)

    @cached_property
    def table(self) -> Table:
        return Table.of("emissions", self.template.probabilities, self.fixed, self.priors)

    @property
    def parameters(self) -> int:
        return self.table.parameters

    def counts(self, beliefs: Floats) -> Floats:
        """[K, symbols]."""
        return symbol_counts(self.values, beliefs, len(self.template.symbols) + 1)[:-1].T

    def estimate(self, old: Categorical, beliefs: Floats) -> Categorical:
        return Categorical(old.symbols, self.table.estimate(self.counts(beliefs), old.probabilities))

    def random(self, rng: np.random.Generator) -> Categorical:
        frequencies = np.bincount(self.values, minlength=len(self.template.symbols) + 1)[:-1] + 1.0
        return Categorical(self.template.symbols, self.table.random(self.template.probabilities, rng, frequencies))

    def observed(self) -> Bools:
        return self.values < len(self.template.symbols)

    def log_prior(self, emissions: Categorical) -> float:
        return self.table.log_prior(emissions.probabilities)


class PoissonSteps(EmissionSteps):
    parts = ("rates",)

    @property
    def parameters(self) -> int:
        return 0 if "rates" in self.fixed else int(np.count_nonzero(self.template.rates))

    def estimate(self, old: Poisson, beliefs: Floats) -> Poisson:
        if "rates" in self.fixed:
            return old
        rates = by_dimension(old.rates)
        weights, totals, _ = moments(self.values, beliefs, np.zeros_like(rates))
        return Poisson(np.divide(totals, weights, out=rates, where=weights > NO_DATA).T.reshape(old.rates.shape))

    def random(self, rng: np.random.Generator) -> Poisson:
        if "rates" in self.fixed:
            return self.template
        centres, _ = clustered(self.values, self.template.state_count, rng)
        rates = (centres + rng.uniform(0.05, 0.5, centres.shape)).reshape(self.template.rates.shape)
        return Poisson(rates * (self.template.rates > 0))
