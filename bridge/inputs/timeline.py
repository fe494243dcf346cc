"""The names of steps: their positions, and the labels that a pandas index gives them. Nothing is stored per step."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names
from bridge.core.quiet import quiet
from bridge.inputs import dates
from bridge.inputs.panels import LongTable, Panel, StepColumns, observations_in
from bridge.inputs.sequences import is_pandas, one_sequence
from bridge.inputs.time_order import PACKED_DATES

if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")
Column: TypeAlias = "NDArray[np.generic] | pd.Index"


class OnDemand(Sequence[Item]):
    """A list of `length` items, each of which is made by `item(position)` when it is read."""

    def __init__(self, length: int, item: Callable[[int], Item]) -> None:
        self._positions, self._item = range(length), item

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        chosen = self._positions[position]
        return list(map(self._item, chosen)) if isinstance(chosen, range) else self._item(chosen)

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, self._positions)


def labels_of_steps(sequence: object) -> "pd.Index | None":
    """The index of a Series or DataFrame that holds one sequence, oldest first, unless it only counts from 0."""
    return one_sequence(sequence, StepColumns(features=()))[1] if is_pandas(sequence) else None


def labels_in(panel: Panel, n: int) -> "pd.Index | None":
    """The labels of the steps of sequence n."""
    if type(panel) is LongTable:
        return panel.labels_of(n)
    sequence = panel[n]
    return None if type(sequence) in (list, np.ndarray) else labels_of_steps(observations_in(sequence))


def labels_at(panel: Panel, cases: Ints, steps: Ints) -> "pd.Index | None":
    """The label of each of these steps of these sequences, which are in order, if all have one."""
    if type(panel) is LongTable:
        labels = None if panel.labels is None else panel.labels.take(panel.starts[cases] + steps)
        return None if labels is None or (labels.dtype.kind in "iu" and np.array_equal(labels, steps)) else labels
    found = []
    own, firsts = np.unique(cases, return_index=True)
    for n, each in zip(own.tolist(), np.split(steps, firsts[1:]), strict=False):
        if (labels := labels_in(panel, n)) is None:
            return None
        found.append(labels.take(each))
    return found[0].append(found[1:]) if found else None


def _as_dates(labels: "pd.Index") -> "pd.Index":
    """Date objects and texts as the dates of pandas, if they have just one reading. Other labels stay as they are."""
    with suppress(EvidenceError):
        return dates.as_dates(labels) if labels.dtype.kind == "O" else labels
    return labels


class StepNames(Names):
    """Names that belong to the steps of a `timeline`. A part of them keeps its labels."""

    timeline: "Timeline"

    def columns_at(self, positions: Ints) -> dict[str, Column]:
        """The columns that say, in a table, which variable each row is about."""
        raise NotImplementedError

    def columns(self) -> dict[str, Column]:
        return self.columns_at(np.arange(len(self)))

    def only(self, positions: Sequence[int]) -> "StepNames":
        return Selection(self, positions)


class Timeline(StepNames):
    """The steps 0 to count - 1. A step is found by its position, or else by its entry in `labels`."""

    def __init__(self, count: int, labels: "pd.Index | None" = None) -> None:
        super().__init__(range(count))
        self.labels = labels

    @property
    def timeline(self) -> "Timeline":  # type: ignore[override]
        return self

    def find(self, typed: object) -> int | None:
        position = super().find(typed)
        if position is not None or self.labels is None or self._labels_are_ambiguous:
            return position
        import pandas as pd

        if isinstance(typed, datetime.date) and isinstance(self.labels, pd.DatetimeIndex):
            typed = pd.Timestamp(typed) if getattr(typed, "tzinfo", None) else str(pd.Timestamp(typed))
        try:
            found = np.atleast_1d(self._positions[self.labels.get_loc(typed)])
        except (KeyError, TypeError, ValueError, pd.errors.InvalidIndexError):
            return None
        return int(found[0]) if len(found) == 1 else None

    @cached_property
    def _positions(self) -> Ints:
        return np.arange(len(self))

    @cached_property
    def _labels_are_ambiguous(self) -> bool:
        """Labels such as 1 to 7 would mean one step as a position and another as a label, so only positions count."""
        return self.labels is not None and self.labels.dtype.kind in "iuf" and self.labels.isin(self._positions).any()

    def hint(self, typed: object) -> str:
        if self.labels is None or self._labels_are_ambiguous:
            return super().hint(typed)
        labelled = f"{self.label(0)} to {self.label(len(self) - 1)}"
        return f"They are numbered 0 to {len(self) - 1}. A label ({labelled}) also serves if it fits just one step."

    def label(self, step: int) -> str:
        """A step's label as text, or else its number."""
        return str(step if self.labels is None else self.labels[step]).removesuffix(" 00:00:00")

    def describe(self, step: int) -> str:
        """Such as "step 2", or "step 2 (2012-01-03)"."""
        return f"step {step}" if self.labels is None else f"step {step} ({self.label(step)})"

    def to_index(self) -> "pd.Index":
        """The index of a table with a row for each step."""
        import pandas as pd

        return pd.RangeIndex(len(self), name="step") if self.labels is None else self.labels

    def ahead(self, count: int) -> "pd.Index":
        """The index of the steps that follow: further labels if these are evenly spaced, and else further positions."""
        import pandas as pd

        labels = self._continued(count)
        return pd.RangeIndex(len(self), len(self) + count, name="step") if labels is None else labels

    def extended(self, count: int) -> "pd.Index | None":
        """The labels of these steps and of `count` more, if they can be continued."""
        if self.labels is None or not count:
            return self.labels
        more = self._continued(count)
        return None if more is None else _as_dates(self.labels).append(more)

    def _continued(self, count: int) -> "pd.Index | None":
        if self.labels is None:
            return None
        import pandas as pd

        labels = _as_dates(self.labels)
        if isinstance(labels, pd.DatetimeIndex | pd.TimedeltaIndex):
            spaced: Any = pd.date_range if isinstance(labels, pd.DatetimeIndex) else pd.timedelta_range
            if (gap := _frequency(labels)) is None:
                return None
            whole = spaced(labels[0], periods=len(labels) + count, freq=gap, name=labels.name)
            return whole[len(labels) :] if (whole[: len(labels)] == labels).all() else None
        if isinstance(labels, pd.PeriodIndex) or (labels.dtype.kind in "iu" and int(labels[-1]) not in PACKED_DATES):
            numbers = np.asarray(labels.astype("int64"))
            if len(gaps := np.unique(np.diff(numbers))) == 1 and gaps[0] > 0:
                more = numbers[-1] + gaps[0] * np.arange(1, count + 1)
                if isinstance(labels, pd.PeriodIndex):
                    return pd.PeriodIndex.from_ordinals(more, freq=labels.freq, name=labels.name)
                return pd.Index(more, name=labels.name)
        return None

    def columns_at(self, positions: Ints) -> dict[str, Column]:
        return {"variable": positions.astype(object), **self.label_column(positions)}

    def label_column(self, steps: Ints) -> dict[str, Column]:
        if self.labels is None:
            return {}
        taken = (None, "variable", "step", "sequence", "state", "probability", "mean", "sd")
        title = "label" if self.labels.name in taken else str(self.labels.name)
        return {title: self.labels.to_flat_index().take(steps)}


def _frequency(times: "pd.DatetimeIndex | pd.TimedeltaIndex") -> "pd.offsets.BaseOffset | str | None":
    """The gap between evenly spaced dates, such as a day, a working day or a month; else None."""
    import pandas as pd

    if times.freq is not None or len(times) < 3 or times.hasnans:
        return times.freq
    # Where the months happen to be equally long, pandas would count days from one 15th to the next.
    if isinstance(times, pd.DatetimeIndex) and times.day.nunique() == 1 and not times.is_month_end.all():
        months = np.diff(12 * times.year + times.month)
        if months.all():
            return pd.DateOffset(months=int(months[0])) if times[0].day <= 28 else None
    with quiet():  # pandas 3 warns that the type of the result will change
        return times.inferred_freq


class At(NamedTuple):
    """A variable at a step. It equals the plain pair, such as ("wear", 3), and its text is "wear[3]"."""

    name: Name
    step: int

    def __str__(self) -> str:
        return f"{self.name}[{self.step}]"

    def __repr__(self) -> str:
        return repr(tuple(self))


class Unrolled(StepNames):
    """The `names` of one step, at every step: first the discrete variables step by step, and then the measurements.

    A name is typed as the pair (name, step), or as its text. The step may be a position or a label.
    """

    def __init__(self, names: Names, discrete_count: int, timeline: Timeline) -> None:
        self.of_step, self.discrete_count, self.timeline = names, discrete_count, timeline
        pairs: Any = OnDemand(len(names) * len(timeline), self._pair)
        super().__init__(pairs)

    def _pair(self, position: int) -> At:
        step, v = self.place(position)
        return At(self.of_step[v], step)

    def place(self, position: Any) -> tuple[Any, Any]:
        """The step and the position within the step, for one position or for an array of them."""
        discrete, measured = self.discrete_count, len(self.of_step) - self.discrete_count
        is_measured = position >= discrete * len(self.timeline)
        width = discrete + is_measured * (measured - discrete)
        step, v = divmod(position - is_measured * discrete * len(self.timeline), width)
        return step, v + is_measured * discrete

    def find(self, typed: object) -> int | None:
        pair = _as_pair(typed)
        if pair is None or (v := self.of_step.find(pair[0])) is None or (step := self.timeline.find(pair[1])) is None:
            return None
        discrete = self.discrete_count
        if v < discrete:
            return step * discrete + v
        return len(self.timeline) * discrete + step * (len(self.of_step) - discrete) + v - discrete

    def meant_by(self, typed: object) -> Sequence[int]:
        """A variable's name alone stands for that variable at every step."""
        if self.of_step.find(typed) is None:
            return super().meant_by(typed)
        return [self.position((typed, step)) for step in range(len(self.timeline))]

    def hint(self, typed: object) -> str:
        pair = _as_pair(typed)
        if pair is None:
            return f"Give a variable and a step, as in {self[0]!r}."
        if self.of_step.find(pair[0]) is None:
            return self.of_step.hint(pair[0])
        return f"There is no such step. {self.timeline.hint(pair[1])}"

    def columns_at(self, positions: Ints) -> dict[str, Column]:
        steps, variables = self.place(positions)
        names = np.fromiter(self.of_step, object)[variables]
        return {"variable": names, "step": steps, **self.timeline.label_column(steps)}

    def table(self, positions: Ints, columns_of: Callable[[Name, Ints], dict[object, Any]]) -> "pd.DataFrame":
        """A row for each step among the positions. `columns_of(name, own)` gives the titled columns of one variable.

        `own` says which entries of `positions` are that variable's.
        """
        import pandas as pd

        steps, members = self.place(positions)
        columns: dict[object, pd.Series] = {}
        for v in np.flatnonzero(np.bincount(members)).tolist():
            own = np.flatnonzero(members == v)
            columns |= {title: pd.Series(each, steps[own]) for title, each in columns_of(self.of_step[v], own).items()}
        frame = pd.DataFrame(columns).sort_index()
        return frame.set_axis(self.timeline.to_index()[frame.index])


def _as_pair(typed: object) -> tuple[object, object] | None:
    if isinstance(typed, str):
        parts = re.fullmatch(r"(.+)\[(.+)\]", typed.strip())
        return None if parts is None else (parts[1], parts[2])
    return (typed[0], typed[1]) if isinstance(typed, tuple) and len(typed) == 2 else None


class Selection(StepNames):
    """The names of `whole` at some `positions`, which are found under the same spellings."""

    def __init__(self, whole: StepNames, positions: Sequence[int]) -> None:
        self.whole, self.positions, self.timeline = whole, positions, whole.timeline
        super().__init__(OnDemand(len(positions), self._name))

    def _name(self, position: int) -> Name:
        return self.whole[self.positions[position]]

    @cached_property
    def _places(self) -> dict[int | None, int]:
        return {position: place for place, position in enumerate(self.positions)}

    def find(self, typed: object) -> int | None:
        position = self.whole.find(typed)
        if position is None or not isinstance(self.positions, range):
            return self._places.get(position) if position is not None else None
        return self.positions.index(position) if position in self.positions else None

    def hint(self, typed: object) -> str:
        return self.whole.hint(typed) if self.whole.find(typed) is None else "It is not among those asked for."

    def numbers(self) -> Ints:
        """`positions` as an array."""
        span = self.positions
        return np.arange(span.start, span.stop) if isinstance(span, range) else np.array(span, dtype=np.int64)

    def columns_at(self, positions: Ints) -> dict[str, Column]:
        return self.whole.columns_at(self.numbers()[positions])

    def only(self, positions: Sequence[int]) -> StepNames:
        return Selection(self.whole, [self.positions[position] for position in positions])

    def followed_by(self, others: Names) -> Names:
        if not isinstance(others, Selection):
            return Names([*self, *others])
        if len(self) + len(others) == len(self.whole) and isinstance(self.positions, range):
            return self.whole
        return Selection(self.whole, [*self.positions, *others.positions])
