"""Emissions that are symbols."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.codes import Codes, Listed
from bridge.core.errors import ModelError
from bridge.core.names import Name, Names
from bridge.models import checks
from bridge.models.emissions.family import Emissions
from bridge.models.labelled import aligned
from bridge.models.stochastic import distributions


@dataclass(frozen=True, eq=False)
class Categorical(Emissions):
    """`probabilities[k][s]` = P(symbol s | state k)."""

    symbols: Sequence[Name]
    probabilities: Any

    def __post_init__(self) -> None:
        symbols = checks.checked_names(self.symbols, "the symbols")
        self._keep_labels("probabilities", axes=1)
        given = aligned(self.probabilities, [None, symbols], "`probabilities`", variable="probabilities")
        table = checks.numbers(given, "`probabilities`", variable="probabilities")
        if table.ndim != 2 or table.shape[1] != len(symbols) or not table.size:
            turned = " It looks transposed." if table.ndim == 2 and len(table) == len(symbols) else ""
            raise ModelError(
                f"The shape of `probabilities` is {table.shape}, but it needs a row for each state and a column for "
                f"each of the {len(symbols)} symbols.{turned}",
                variable="probabilities",
            )
        self._settle(symbols=symbols, probabilities=distributions(table, "probabilities", range(len(table))))

    @property
    def state_count(self) -> int:
        return len(self.probabilities)

    @property
    def width(self) -> int:
        return 1

    @cached_property
    def _codes(self) -> Codes:
        return Codes(tuple(self.symbols))

    @cached_property
    def _rows(self) -> Floats:
        """A row for each symbol, then one for a missing step."""
        logs = np.zeros((len(self.symbols) + 1, self.state_count))
        logs[:-1] = log_of(self.probabilities.T)
        return logs

    def encode(self, observations: Listed, states: Names) -> Ints:
        def advise(value: Any, step: int) -> str | None:
            if states.find(value) is None or not isinstance(value, str):
                return None
            return (
                "That is a hidden state, not an observation. Write None to mark the step as missing. If the state is "
                f"known, also pin it: bridge.Observed(observations, states={{{step}: {value!r}}})."
            )

        return self._codes.encode(observations, "symbol", advise)

    def log_likelihoods(self, encoded: Ints) -> tuple[Floats, Ints]:
        return self._rows, encoded

    def scipy_log_likelihoods(self, encoded: Ints) -> Floats:
        from scipy.special import xlogy

        logs = np.zeros((len(encoded), self.state_count))
        seen = encoded < len(self.symbols)
        logs[seen] = xlogy(1.0, self.probabilities[:, encoded[seen]]).T
        return logs

    def log_density(self, value: int, state: int) -> float:
        if value == len(self.symbols):
            return 0.0
        probability = self.probabilities[state, value]
        return math.log(probability) if probability else -math.inf

    def draw(self, paths: Ints, encoded: Ints, rng: np.random.Generator) -> Any:
        drawn = np.empty_like(paths)
        for state, row in enumerate(self.probabilities):
            here = paths == state
            drawn[here] = rng.choice(len(row), size=np.count_nonzero(here), p=row)
        return self._codes.array[np.where(encoded < len(self.symbols), encoded, drawn)]

    def predict(self, beliefs: Floats) -> dict[Any, Floats]:
        return dict(zip(self.symbols, (beliefs @ self.probabilities).T, strict=True))
