"""Sequences, once they are told apart, and what a model reads at each of their steps."""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Ints, starts_of
from bridge.core.names import Name
from bridge.core.values import Frozen, Value

if TYPE_CHECKING:
    import pandas as pd


class StepColumns(NamedTuple):
    """What a model reads at each step. The default stands for no model.

    `symbols` has an entry for each column, which is empty where that holds numbers. `names` are the columns' titles,
    if the model has any. With `by_name`, a step is a mapping that may leave columns out. A CRF has no columns of its
    own, and `features` are those that it knows.
    """

    names: Sequence[Name] = ()
    symbols: Sequence[Sequence[Name]] = ()
    by_name: bool = False
    features: Collection[str] | None = None


@dataclass(frozen=True, eq=False)
class Observed(Value):
    """Observations, and hidden states that are known: {step: state}, or a list with None where one is not."""

    observations: Any
    states: Any = field(default_factory=dict)


def observations_in(evidence: object) -> Any:
    """The observations as the user gave them, without the known states."""
    return evidence.observations if type(evidence) is Observed else evidence


class Panel(Sequence[Any]):
    """Sequences, each as the verbs for one sequence take it. `keys` names them, if they came with names.

    `notes` say how its columns were read, for a fit to pass on. `faults` marks the sequences of a batch whose rows
    are out of order.
    """

    notes: Sequence[str] = ()
    faults: Mapping[int, str] = Frozen()

    def __init__(self, items: Sequence[Any], keys: list[Any] | None = None) -> None:
        self._items, self.keys = items, keys

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, n: Any) -> Any:
        return self._items[n]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def describe(self, n: int) -> str:
        return f"sequence {n if self.keys is None else self.keys[n]!r}"

    def unlabelled(self, n: int) -> Any:
        """Sequence n, without such labels of its steps as have been checked already."""
        return self[n]

    def only(self, kept: Bools) -> "Panel":
        return Panel([self[n] for n in np.flatnonzero(kept).tolist()])

    @property
    def pieces(self) -> Sequence[Any]:
        """All the steps, in as few sequences as can hold them."""
        return self._items


@dataclass(eq=False, repr=False)
class LongTable(Panel):
    """Sequences in one `table` of observations, of which sequence n owns the rows `starts[n]:starts[n + 1]`.

    Models read the table in one pass, and a sequence is cut from it only on demand. `labels` and the known `states`
    have an entry for each row.
    """

    table: Any
    starts: Ints
    keys: list[Any] | None = None
    labels: "pd.Index | None" = None
    states: Any = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, n: Any) -> Any:
        n = range(len(self))[n]
        return [self[each] for each in n] if isinstance(n, range) else self._cut(n, self.labels_of(n))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def labels_of(self, n: int) -> "pd.Index | None":
        """None where they only count from 0."""
        if self.labels is None:
            return None
        own = self.labels[self.starts[n] : self.starts[n + 1]]
        return None if own.dtype.kind in "iu" and np.array_equal(own, np.arange(len(own))) else own

    def unlabelled(self, n: int) -> Any:
        return self._cut(n, None)

    def _cut(self, n: int, labels: "pd.Index | None") -> Any:
        rows = slice(*self.starts[n : n + 2].tolist())
        steps = (
            self.table.iloc[rows].reset_index(drop=True) if labels is None else self.table.iloc[rows].set_axis(labels)
        )
        return steps if self.states is None else Observed(steps, self.states[rows].tolist())

    def only(self, kept: Bools) -> "LongTable":
        lengths = np.diff(self.starts)
        rows = np.repeat(kept, lengths)
        table, states = self.table[rows].reset_index(drop=True), None if self.states is None else self.states[rows]
        return replace(self, table=table, starts=starts_of(lengths[kept]), keys=None, labels=None, states=states)

    @property
    def pieces(self) -> Sequence[Any]:
        return [self.table if self.states is None else Observed(self.table, self.states)]


class Loaded(list[Any]):
    """The sequences of a file. They may be bare arrays, so the list keeps the `table` with their titles and keys."""

    def __init__(self, items: Sequence[Any] = (), table: LongTable | None = None) -> None:
        super().__init__(items)
        self._as_loaded, self._table = tuple(items), table

    @property
    def table(self) -> LongTable | None:
        """None once the list has been rearranged."""
        is_intact = len(self) == len(self._as_loaded) and all(map(operator.is_, self, self._as_loaded))
        return self._table if is_intact else None
