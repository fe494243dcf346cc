"""Emissions that are symbols."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.core import checks
from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.core.checks import distributions
from bridge.core.codes import Codes, Listed
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.jit import compiled
from bridge.core.labelled import aligned
from bridge.core.names import Name, Names, is_missing
from bridge.core.values import Frozen
from bridge.emissions.estimation import Table, updated
from bridge.emissions.family import Emissions, FieldReader
from bridge.emissions.learner import SAMPLE, Learner, Prior, clusters, thinned
from bridge.inputs.cells import BLANK_MARKS, CellCodes

#: Symbols are compared by how often this many of the commonest stand next to them.
COMMON_SYMBOLS = 40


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

    @property
    def column_symbols(self) -> Sequence[Sequence[Name]]:
        return (self.symbols,)

    @cached_property
    def _codes(self) -> Codes:
        return CellCodes(tuple(self.symbols))

    @cached_property
    def _rows(self) -> Floats:
        """A row for each symbol, then one for a missing step."""
        logs = np.zeros((len(self.symbols) + 1, self.state_count))
        logs[:-1] = log_of(self.probabilities.T)
        return logs

    def encode(self, observations: Listed, states: Names) -> Ints:
        def advise(value: object, step: int) -> str | None:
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

    def draw(self, paths: Ints, encoded: Ints, rng: np.random.Generator) -> NDArray[np.generic]:
        drawn = np.empty_like(paths)
        for state, row in enumerate(self.probabilities):
            here = paths == state
            drawn[here] = rng.choice(len(row), size=np.count_nonzero(here), p=row)
        return self._codes.array[np.where(encoded < len(self.symbols), encoded, drawn)]

    def moments(self) -> tuple[Floats, Floats]:
        return np.full((self.state_count, 1), np.nan), np.full((self.state_count, 1), np.nan)

    def cdf(self, values: Floats) -> Floats:
        return np.full((*values.shape[:-1], self.state_count, 1), np.nan)

    def predict(
        self, beliefs: Floats, columns: Sequence[Name] = (), levels: Sequence[float] = ()
    ) -> dict[object, Floats]:
        """The probability of each symbol."""
        return dict(zip(self.symbols, (beliefs @ self.probabilities).T, strict=True))

    @classmethod
    def blank(cls, size: int, observations: Listed) -> Self:
        entries = observations.ravel().tolist() if isinstance(observations, np.ndarray) else observations
        if not (symbols := [symbol for symbol in distinct(entries, "symbol") if symbol not in BLANK_MARKS]):
            raise EvidenceError("Every observation is missing, so there are no symbols to learn about.")
        return cls(symbols, np.full((size, len(symbols)), 1 / len(symbols)))

    def learner(
        self, values: Ints, fixed: Collection[str] = (), priors: Mapping[str, ArrayLike] = Frozen()
    ) -> "CategoricalLearner":
        return CategoricalLearner(self, values, fixed, priors)

    @property
    def parts(self) -> dict[str, Floats]:
        return {"emissions": self.probabilities}

    @property
    def part_symbols(self) -> dict[str, Sequence[Name]]:
        return {"emissions": self.symbols}

    def with_parts(self, parts: Mapping[str, Floats]) -> Self:
        return self.replaced(probabilities=parts["emissions"])

    @classmethod
    def from_fields(cls, reader: FieldReader) -> Self:
        symbols = reader.names("symbols")
        return cls(symbols, reader.table("probabilities", symbols))


class CategoricalLearner(Learner[Categorical]):
    """A row is in proportion to the weighted counts of the symbols, and their pseudo-counts."""

    @cached_property
    def table(self) -> Table:
        return Table.of("emissions", self.template.probabilities, self.fixed, self.pseudo_counts)

    @property
    def tables(self) -> dict[str, Table]:
        return {"emissions": self.table}

    @cached_property
    def observed(self) -> Bools:
        return self.values < len(self.template.symbols)

    @property
    def numbers(self) -> Floats:
        return np.empty((len(self.values), 0))

    def estimate(self, old: Categorical, weights: Floats) -> Categorical:
        return updated(old, probabilities=self.table.estimate(self._counts(weights), old.probabilities))

    def with_room(self, family: Categorical, weights: Floats) -> Categorical:
        counts = self._counts(weights)
        roomy = self.table.with_room(family.probabilities, counts, counts.sum(axis=0), is_start=False)
        return updated(family, probabilities=roomy)

    def _counts(self, weights: Floats) -> Floats:
        return _symbol_counts(self.values, weights, len(self.template.symbols) + 1)[:-1].T

    def random(self, rng: np.random.Generator) -> Categorical:
        """The symbols' frequencies with noise. Of many symbols, a state mostly favours a group of similar ones."""
        size, bias = self.template.state_count, self._frequencies
        if len(bias) > 2 * size and self.observed.any() and rng.random() < 2 / 3:
            sample = self._neighbours[thinned(self.values[self.observed], SAMPLE)]
            cluster = clusters(self._neighbours, sample, size, rng)
            bias = bias * ((np.arange(size)[:, None] == cluster) + rng.choice([0.02, 0.2]))
        return self.template.replaced(probabilities=self.table.random(self.template.probabilities, rng, bias))

    @cached_property
    def _frequencies(self) -> Floats:
        return np.bincount(self.values, minlength=len(self.template.symbols) + 1)[:-1].astype(np.float64) + 1

    @cached_property
    def _neighbours(self) -> Floats:
        """For each symbol, the square roots of how often the commonest symbols come before it and after it."""
        count = len(self.template.symbols)
        common = np.argsort(-self._frequencies, kind="stable")[:COMMON_SYMBOLS]
        rank = np.full(count + 1, len(common))
        rank[common] = np.arange(len(common))
        seen = np.zeros((count + 1, 2, len(common) + 1))
        np.add.at(seen[:, 0], (self.values[1:], rank[self.values[:-1]]), 1)
        np.add.at(seen[:, 1], (self.values[:-1], rank[self.values[1:]]), 1)
        return np.sqrt(seen[:-1, :, :-1].reshape(count, -1) / self._frequencies[:, None])

    def profile(self, family: Categorical) -> Floats:
        return family.probabilities

    def priors(self) -> dict[str, Prior]:
        return {}

    def slopes(self, family: Categorical, weights: Floats) -> dict[str, Floats]:
        return {"emissions": self._counts(weights)}

    def information(self, family: Categorical) -> dict[str, Floats]:
        return family.parts


def distinct(entries: Iterable[object], kind: str) -> list[Name]:
    """The names that occur, integers first, each group sorted. An accented letter has one form."""
    try:
        found = {entry for entry in set(entries) if not is_missing(entry)}
    except TypeError:
        raise EvidenceError(f"Each step needs one {kind}, a string or an integer, not a list or mapping.") from None
    names: set[Name] = set()
    for entry in found:
        if isinstance(entry, str) or type(entry).__name__ == "Interval":
            names.add(unicodedata.normalize("NFC", str(entry)))
        elif isinstance(entry, Real | np.bool_) and float(entry).is_integer():
            names.add(int(np.asarray(entry).item()))
        else:
            raise EvidenceError(f"A {kind} is a string or an integer, not {entry!r}.")
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def twins(names: Iterable[Name]) -> Iterator[list[Name]]:
    """The groups of words that differ only in case or in the spaces round them. Single letters are not words."""
    groups = defaultdict(list)
    for name in names:
        groups[str(name).strip().casefold()].append(name)
    return (group for word, group in groups.items() if len(group) > 1 and len(word) > 1)


@compiled
def _symbol_counts(symbols: Ints, beliefs: Floats, count: int) -> Floats:
    """[count, K]: the sum of beliefs[t] over the steps that show each symbol."""
    sums = np.zeros((count, beliefs.shape[1]))
    for t in range(len(symbols)):
        symbol = np.uint64(symbols[t])
        for k in range(beliefs.shape[1]):
            sums[symbol, k] += beliefs[t, k]
    return sums
