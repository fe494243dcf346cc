"""Emissions with several columns of different kinds, such as a temperature and a word for the weather."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.core import checks
from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.labelled import order_of
from bridge.core.names import Name, Names, is_missing, listing
from bridge.core.values import Frozen
from bridge.emissions.estimation import Table, updated
from bridge.emissions.family import Emissions, Encoded, FieldReader
from bridge.emissions.learner import Learner, Prior

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Mixed(Emissions):
    """`families` maps each column to a family of one value. The columns are independent given the state.

    Any cell may be missing. Encoded, a step is a row of floats: a number, the position of a symbol, or NaN.
    """

    families: Mapping[Name, Emissions]

    def __post_init__(self) -> None:
        if not isinstance(self.families, Mapping):
            raise ModelError("Give Mixed a family for each column: {'heat': Gaussian(...), 'alarm': Categorical(...)}.")
        columns = checks.checked_names(list(self.families), "the columns", variable="families")
        families = Frozen(zip(columns, self.families.values(), strict=True))
        for column, family in families.items():
            if not isinstance(family, Emissions) or isinstance(family, Mixed) or family.width != 1:
                raise ModelError(
                    f"The column {column!r} needs a Categorical, or a Gaussian or Poisson of one value.",
                    variable="families",
                )
            if family.state_count != (size := families[columns[0]].state_count):
                raise ModelError(
                    f"The column {columns[0]!r} has {size} states, but {column!r} has {family.state_count}.",
                    variable="families",
                )
        self._settle(families=families)

    def _arguments(self) -> tuple[object, ...]:
        return tuple(self.families.items())  # their order counts, since a list of rows is read by position

    @property
    def labelled_columns(self) -> Sequence[Name]:
        return list(self.families)

    def ordered(self, states: Sequence[Name], columns: Sequence[Name]) -> Self:
        given = list(self.families.items())
        pairs = [given[position] for position in order_of(self.labelled_columns, columns, "the Mixed emissions")]
        return self.replaced(families={column: family.ordered(states, ()) for column, family in pairs})

    @property
    def state_count(self) -> int:
        return next(iter(self.families.values())).state_count

    @property
    def width(self) -> int:
        return len(self.families)

    @property
    def column_symbols(self) -> Sequence[Sequence[Name]]:
        return [family.column_symbols[0] for family in self.families.values()]

    def encode(self, observations: Listed, states: Names) -> Floats:
        cells = cells_of(observations, self.labelled_columns)
        encoded = np.empty(cells.shape, order="F")
        for d, (column, family) in enumerate(self.families.items()):
            try:
                encoded[:, d] = family.encode(cells[:, d], states).ravel()
            except EvidenceError as error:
                raise EvidenceError(f"In the column {column!r}: {error}") from None
            if symbols := family.column_symbols[0]:
                encoded[encoded[:, d] == len(symbols), d] = np.nan
        return encoded

    def split(self, encoded: Floats) -> Iterator[tuple[Emissions, Encoded]]:
        """Each family, and its column as it would have encoded it."""
        for family, column in zip(self.families.values(), encoded.T, strict=True):
            if symbols := family.column_symbols[0]:
                yield family, np.fmin(column, len(symbols)).astype(np.int64)
            else:
                yield family, np.ascontiguousarray(column).reshape(-1, 1)

    def log_likelihoods(self, encoded: Floats) -> tuple[Floats, Ints]:
        logs = np.zeros((len(encoded), self.state_count))
        for family, column in self.split(encoded):
            rows, row_of = family.log_likelihoods(column)
            logs += rows.take(row_of, axis=0)
        return logs, np.arange(len(encoded))

    def scipy_log_likelihoods(self, encoded: Floats) -> Floats:
        return reduce(np.add, (family.scipy_log_likelihoods(column) for family, column in self.split(encoded)))

    def log_density(self, value: Floats, state: int) -> float:
        return sum(
            family.log_density(int(cell) if family.column_symbols[0] else np.array([cell]), state)
            for family, cell in zip(self.families.values(), value, strict=True)
            if not np.isnan(cell)
        )

    def draw(self, paths: Ints, encoded: Floats, rng: np.random.Generator) -> NDArray[np.generic]:
        drawn = np.empty((*paths.shape, self.width), dtype=object)
        for d, (family, column) in enumerate(self.split(encoded)):
            drawn[..., d] = family.draw(paths, column, rng).reshape(paths.shape)
        return drawn

    def moments(self) -> tuple[Floats, Floats]:
        means, variances = zip(*(family.moments() for family in self.families.values()), strict=True)
        return np.hstack(means), np.hstack(variances)

    def cdf(self, values: Floats) -> Floats:
        return np.concatenate([each.cdf(values[..., d, None]) for d, each in enumerate(self.families.values())], -1)

    def predict(
        self, beliefs: Floats, columns: Sequence[Name] = (), levels: Sequence[float] = ()
    ) -> dict[object, Floats]:
        return {
            f"{column} = {title}" if family.column_symbols[0] else f"{title} {column}": figures
            for column, family in self.families.items()
            for title, figures in family.predict(beliefs, levels=levels).items()
        }

    def learner(
        self, values: Floats, fixed: Collection[str] = (), priors: Mapping[str, ArrayLike] = Frozen()
    ) -> "MixedLearner":
        return MixedLearner(self, values, fixed, priors)

    @property
    def parts(self) -> dict[str, Floats]:
        return _prefixed({column: family.parts for column, family in self.families.items()})

    @property
    def part_symbols(self) -> dict[str, Sequence[Name]]:
        return _prefixed({column: family.part_symbols for column, family in self.families.items()})

    def with_parts(self, parts: Mapping[str, Floats]) -> Self:
        families = {column: family.with_parts(_own(column, parts)) for column, family in self.families.items()}
        return self.replaced(families=families)

    def take(self, order: Ints) -> Self:
        return self.replaced(families={column: family.take(order) for column, family in self.families.items()})

    @classmethod
    def from_fields(cls, reader: FieldReader) -> Self:
        return cls(reader.families("families"))


class MixedLearner(Learner[Mixed]):
    """Each column is fitted by its own rule. `fixed` may name a column, or a part of every column that has it."""

    @cached_property
    def members(self) -> dict[Name, Learner[Any]]:
        return {
            column: family.learner(
                values,
                ["emissions"] if str(column) in self.fixed else self.fixed,
                {**self.pseudo_counts, **_own(column, self.pseudo_counts)},
            )
            for column, (family, values) in zip(self.template.families, self.template.split(self.values), strict=True)
        }

    def _paired(self, mixed: Mixed) -> Iterator[tuple[Name, Learner[Any], Emissions]]:
        return ((column, member, mixed.families[column]) for column, member in self.members.items())

    @property
    def fixable(self) -> Sequence[str]:
        return [*map(str, self.members), *(part for member in self.members.values() for part in member.fixable)]

    @cached_property
    def tables(self) -> dict[str, Table]:  # type: ignore[override]
        return _prefixed({column: member.tables for column, member in self.members.items()})

    @cached_property
    def free(self) -> dict[str, Bools]:
        return _prefixed({column: member.free for column, member in self.members.items()})

    @cached_property
    def numbers(self) -> Floats:  # type: ignore[override]
        return np.hstack([member.numbers for member in self.members.values()])

    def estimate(self, old: Mixed, weights: Floats) -> Mixed:
        return updated(old, families=Frozen({column: by.estimate(of, weights) for column, by, of in self._paired(old)}))

    def random(self, rng: np.random.Generator) -> Mixed:
        """Clusters of the numbers; or, since symbols may say more, an independent start for each column."""
        if self.numbers.size and rng.random() < 0.5:
            return super().random(rng)
        return self.template.replaced(families={column: by.random(rng) for column, by in self.members.items()})

    def profile(self, family: Mixed) -> Floats:
        numbers_first = sorted(self._paired(family), key=lambda each: bool(each[2].column_symbols[0]))
        return np.hstack([by.profile(of) for _, by, of in numbers_first])

    def collapsed(self, family: Mixed) -> Bools:
        return reduce(np.logical_or, (by.collapsed(of) for _, by, of in self._paired(family)))

    def apart(self, family: Mixed) -> Bools:
        return reduce(np.logical_and, (by.apart(of) for _, by, of in self._paired(family)))

    def widened(self, family: Mixed, states: Bools, cases: Floats) -> Mixed:
        elsewhere = self.collapsed(family)  # a state that collapsed in one column stays as it is in the others
        return family.replaced(
            families={
                column: by.widened(of, states & (by.collapsed(of) | ~elsewhere), cases)
                for column, by, of in self._paired(family)
            }
        )

    def guarded(self, families: Sequence[Mixed]) -> Self:
        guarded = copy.copy(self)
        guarded.members = {
            column: by.guarded([each.families[column] for each in families]) for column, by in self.members.items()
        }
        return guarded

    def with_room(self, family: Mixed, weights: Floats) -> Mixed:
        return family.replaced(families={column: by.with_room(of, weights) for column, by, of in self._paired(family)})

    def priors(self) -> dict[str, Prior]:
        return _prefixed({column: member.priors() for column, member in self.members.items()})

    def slopes(self, family: Mixed, weights: Floats) -> dict[str, Floats]:
        return _prefixed({column: by.slopes(of, weights) for column, by, of in self._paired(family)})

    def information(self, family: Mixed) -> dict[str, Floats]:
        return _prefixed({column: by.information(of) for column, by, of in self._paired(family)})


def cells_of(observations: Listed, columns: Sequence[Name]) -> NDArray[Any]:
    """Rows, of which some may be missing, as an array [steps, columns]."""
    if isinstance(observations, np.ndarray) and observations.shape[1:] == (len(columns),):
        return observations
    cells = np.full((len(observations), len(columns)), None)
    for step, row in enumerate(observations):
        entries = row if isinstance(row, list | tuple | np.ndarray) else [row]
        if len(entries) == len(columns):
            cells[step] = np.fromiter(entries, object)
        elif not is_missing(row):
            raise EvidenceError(
                f"Step {step} holds {len(entries)} value(s), but the columns are {listing(columns)}. "
                "Give a DataFrame with those columns, or a list of rows in that order."
            )
    return cells


def _prefixed(by_column: Mapping[Name, Mapping[str, Item]]) -> dict[str, Item]:
    """The parts of all columns under names such as "heat means"."""
    return {f"{column} {part}": item for column, parts in by_column.items() for part, item in parts.items()}


def _own(column: Name, parts: Mapping[str, Item]) -> dict[str, Item]:
    """One column's share of such parts."""
    prefix = f"{column} "
    return {name.removeprefix(prefix): item for name, item in parts.items() if name.startswith(prefix)}
