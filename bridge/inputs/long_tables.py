"""A table with a row for each step: which columns are observed, which rows form a sequence, and in what order.

A column gets its use from the user, from the model's own names or from its title. Its values can rule a use out, as
words do where the model reads numbers, but they never choose between columns that could both be meant.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError, UnknownName
from bridge.core.labelled import named_columns
from bridge.core.names import Name, Names, listing
from bridge.inputs import dates
from bridge.inputs.notices import RowError, notice
from bridge.inputs.panels import StepColumns
from bridge.inputs.profiles import advice_to_drop, profile
from bridge.inputs.time_order import (
    GIVE_BY,
    Clock,
    check_order,
    clock_of,
    clock_of_names,
    direction,
    moves,
    spells_dates,
)

#: Titles of columns that number the rows, and of those that tell the time, the coarsest first.
COUNTERS = ("", "unnamed: 0", "index", "id")
CLOCKS = ("year", "quarter", "month", "week", "date", "day", "datetime", "timestamp", "hour", "minute", "time", "step")

_UNIT = re.compile(r"(?i:(.*[ _.-])?id|sequence|unit|subject|patient|customer|user|person|machine)|.*[a-z]I[Dd]")
_VERBS = " (in Python, for fit, infer_many, most_probable_many or log_likelihood)"
_WORDS_OF_TITLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True)
class Uses:
    """What the user has said of a table. `chosen` and `kept` are positions of columns.

    Only the `chosen` are observed, if there are any; the `kept` are observed beside others. `units` tell the sequences
    apart, unless `starts` gives them. `steps` label the rows; None asks for no labels and no check of their order.
    With `marks`, a sequence that is out of order is marked, not refused. Advice differs for a table `in_file`.
    """

    chosen: Sequence[int] = ()
    kept: Collection[int] = ()
    units: Sequence[pd.Index] = ()
    steps: Sequence[pd.Index] | None = ()
    starts: Ints | None = None
    date_format: str | None = None
    marks: bool = False
    in_file: bool = False


class Arrangement(NamedTuple):
    """Sequence n has the key `keys[n]`, and owns `rows[starts[n]:starts[n + 1]]`. `labels` follow `rows`.

    `faults` says why a sequence is marked.
    """

    observed: list[int]
    rows: Ints
    starts: Ints
    keys: pd.Index | None
    labels: pd.Index | None
    faults: dict[int, str]


def arranged(columns: dict[int, pd.Index] | None, count: int, reads: StepColumns, uses: Uses) -> Arrangement:
    """`columns` are those that have no use yet, by their positions, or None where only the `steps` are to be read.

    Each has `count` cells, and its title as its name.
    """
    if columns is None:
        columns, reads, uses = {0: pd.RangeIndex(count)}, StepColumns(), replace(uses, chosen=[0])
    if not uses.units and uses.starts is None:
        taken = {*uses.chosen, *uses.kept, *_matched(columns, reads.names)}
        units = [at for at in columns if title_of(columns[at]) == "sequence" and at not in taken]
        uses = replace(uses, units=[columns[at] for at in units])
        columns = {at: column for at, column in columns.items() if at not in units}
    rows, starts, keys = _grouped(uses, count)
    if keys is not None:
        columns = {at: column.take(rows) for at, column in columns.items()}
        uses = replace(uses, steps=uses.steps and [each.take(rows) for each in uses.steps])
    try:
        table = _Table(columns, starts, keys, reads, uses)
        return Arrangement(table.observed, rows, starts, keys, table.labels, table.faults)
    except RowError as error:
        raise type(error)(str(error), None if error.row is None else int(rows[error.row])) from None


def cells_of(column: pd.Series) -> pd.Index:
    return pd.Index(column, np.float32 if column.dtype == np.float16 else column.dtype, tupleize_cols=False)


def units_in(index: pd.Index) -> Sequence[int]:
    """The levels that tell sequences apart: the first of two. A table of results has three, (sequence, step, label)."""
    if index.nlevels == 1:
        return []
    names = listing(index.names)
    if index.nlevels > 2 and index.names[:2] != ["sequence", "step"]:
        raise EvidenceError(f"The index has the levels {names}. Name those that tell the sequences apart with by=.")
    first, second = index.get_level_values(0), index.get_level_values(1)
    if dates.holds_dates(first.unique()) and not dates.holds_dates(second.unique()):
        raise EvidenceError(
            f"An index of two levels is (unit, step), but the first of {names} holds dates. Swap them with "
            ".swaplevel(), or name the one that tells the sequences apart with by=."
        )
    if title_of(first) in CLOCKS and title_of(second) not in CLOCKS:
        notice(f"An index of two levels is (unit, step), so each {first.name!r} is read as a sequence. See by=.")
    return [0]


def title_of(column: pd.Index) -> str:
    """In lower case, less the _ of a saved title. A small t is a step, but a capital T is a temperature."""
    return "step" if column.name == "t" else "" if column.name is None else str(column.name).strip(" _").casefold()


def is_clock(column: pd.Index, counters: bool = True) -> bool:
    """Whether a column tells the time, or with `counters` numbers the rows, by its title or by holding dates."""
    if column.name == "t" and (clock := clock_of(column)) is not None and not clock.is_dated:
        signs, has_fractions = np.sign(np.diff(clock.readings[0])), (clock.readings[0] % 1 > 0).any()
        if has_fractions and 3 * np.count_nonzero(signs[1:] * signs[:-1] < 0) > len(signs) > 10:
            return False  # fractions that keep turning up and down under this one letter are a temperature
    return title_of(column) in (*CLOCKS, *COUNTERS * counters) or dates.holds_dates(column)


def _grouped(uses: Uses, count: int) -> tuple[Ints, Ints, pd.Index | None]:
    """The sequences keep the order in which they first appear, and their rows keep theirs."""
    if not uses.units:
        return np.arange(count), np.array([0, count]) if uses.starts is None else uses.starts, None
    for unit in uses.units:
        if unit.hasnans:
            row = int(np.argmax(unit.isna()))
            raise RowError(f"A row does not say which sequence it belongs to: its {unit.name!r} is blank.", row)
    units = uses.units[0] if len(uses.units) == 1 else pd.MultiIndex.from_arrays(uses.units)
    codes, keys = units.factorize()
    rows = np.argsort(codes, kind="stable")
    return rows, np.searchsorted(codes[rows], np.arange(len(keys) + 1)), keys.set_names(units.names)


def _matched(columns: dict[int, pd.Index], names: Sequence[Name]) -> list[int]:
    own = Names(names)
    return [at for at, column in columns.items() if own.find(column.name) is not None]


class _Table:
    """Columns whose rows are grouped into sequences. Building it finds `observed` and `labels`, and checks the rest."""

    def __init__(
        self, columns: dict[int, pd.Index], starts: Ints, keys: pd.Index | None, reads: StepColumns, uses: Uses
    ) -> None:
        self.columns, self.starts, self.keys, self.reads, self.uses = columns, starts, keys, reads, uses
        self.is_dated = cache(lambda at: dates.holds_dates(columns[at]))
        self.faults: dict[int, str] = {}
        self.objections: list[tuple[list[int], EvidenceError]] = []
        named = self._named()
        others = [at for at in columns if at not in named]
        clocks = [at for at in others if at not in uses.kept and is_clock(columns[at])]
        if not named and len(columns) == max(len(reads.symbols), 1) and not reads.by_name:
            # Every column is needed, so one called `time` is observed unless it does count the steps.
            clocks = [at for at in clocks if self.is_dated(at) or (len(columns) > 1 and _counts_up(columns[at]))]
        self.units_of_time = {at: title_of(columns[at]) for at in clocks if title_of(columns[at]) in CLOCKS}
        if (
            uses.steps is not None
            and not any(map(self.is_dated, clocks))
            and not any(map(dates.holds_dates, uses.steps))
        ):
            spare = bool(named) or reads.by_name or len(others) - len(clocks) > max(len(reads.symbols), 1)
            for at in (at for at in others if spare and at not in clocks and at not in uses.kept):
                if unit := self._unit_of_time(columns[at]):
                    self.units_of_time[at] = unit
                    if not (named or reads.symbols):
                        notice(
                            f"The column {columns[at].name!r} is taken for the time. {self._if_observed(columns[at])}"
                        )
            clocks += [at for at in self.units_of_time if at not in clocks]
        rest = [at for at in others if at not in clocks]
        if reads.by_name and rest and not uses.chosen:
            title = columns[rest[0]].name
            raise UnknownName(
                f"The column {title!r} matches no variable. {Names(reads.names).hint(title)} {GIVE_BY}. If it is not "
                f"evidence, drop it, or make it the index with .set_index({title!r})."
            )
        told = (*map(columns.get, clocks), *(uses.steps or ()))
        is_timed = bool(self.units_of_time) or any(is_clock(each, counters=False) for each in told)
        for at in others if len(columns) > 1 else ():
            if at not in uses.kept and (at in rest or title_of(columns[at]) == "id"):
                with self._objecting([at]):
                    self._refuse_units(columns[at], is_left_out=bool(named), is_timed=is_timed)
        self.times = [at for at in clocks if at in self.units_of_time or self.is_dated(at)]
        with self._objecting(self.times):
            self.labels = None if uses.steps is None else self._timed(uses.steps, clocks, may_be_observed=not named)
        if named and not is_timed and uses.steps is not None:
            self._refuse_countdown([columns[at] for at in others])
        if not (named or reads.symbols or is_timed) and len(starts) > 3 and len(rest) > 1:
            for at in (at for at in rest if at not in uses.kept):
                with self._objecting([at]):
                    self._refuse_counter(columns[at])
        self._refuse_all([] if named or reads.symbols else [at for at in rest if at not in uses.kept])
        self.observed = named if named or reads.by_name else self._readable(rest)

    @contextmanager
    def _objecting(self, positions: list[int]) -> Iterator[None]:
        try:
            yield
        except EvidenceError as error:
            self.objections.append((positions, error))

    def _refuse_all(self, to_be_fitted: list[int]) -> None:
        """One error for the objections, and for the other columns that a fit would go on to refuse."""
        if not self.objections:
            return
        blamed, said = [at for own, _ in self.objections for at in own], [str(error) for _, error in self.objections]
        for at in (at for at in to_be_fitted if at not in blamed and len(to_be_fitted) > 1):
            column = profile(self.columns[at].to_numpy(), self.columns[at].name)
            if column.fault and self.columns[at].dtype != "category":
                blamed.append(at)
                said.append(f"The column {column.name!r} holds numbers, but not only." if column.slip else column.fault)
        first = self.objections[0][1]
        is_only_panel = len(said) == len(self.objections) == 2 and self.objections[1][0] is self.times
        if len(said) == 1 or is_only_panel:  # naming the units may well put the times right
            raise first
        advice = advice_to_drop([self.columns[at].name for at in sorted({*blamed})], len(self.columns))
        said.append(advice + " The rows are then one sequence, in their present order." * (len(self.starts) == 2))
        raise RowError(" ".join(said), getattr(first, "row", None))

    def _unit_of_time(self, column: pd.Index) -> str | None:
        """For a column such as `fiscal_year` or `Days`, or one of numbers such as 20240131, if it keeps one direction.

        That tells it from a measurement such as `reaction_time`.
        """
        words = {word.casefold().removesuffix("s") for word in _WORDS_OF_TITLE.findall(str(column.name))}
        unit = "date" if spells_dates(column) else next((each for each in CLOCKS if each in words), None)
        return unit if unit and direction(column, self.starts) else None

    def _if_observed(self, column: pd.Index) -> str:
        if self.uses.in_file:
            return "If it is observed, list it in columns= with the others."
        if self.reads.symbols:
            return "If it is observed, give the model the names of its columns."
        family = "gaussian" if column.dtype.kind in "iuf" else "categorical"
        return f"If it is observed, give its family, as in emissions={ {column.name: family} }."

    def _say_which(self, reason: str) -> str:
        titles = listing([column.name for column in self.columns.values()], len(self.columns))
        return f"{reason} {'Say which with columns=' if self.uses.in_file else 'Select them first'}, among {titles}."

    def _place(self, row: int, cell: object) -> str:
        n = int(np.searchsorted(self.starts, row, side="right")) - 1
        key = n if self.keys is None else self.keys.tolist()[n]
        return f"step {row - self.starts[n]} ({cell})" + f" of sequence {key!r}" * (len(self.starts) > 2)

    def _named(self) -> list[int]:
        """The columns that the user chose, or that bear the model's names or those under which `sample` saves."""
        chosen, names = list(self.uses.chosen), self.reads.names
        pool = chosen or list(self.columns)
        if self.reads.by_name:
            return chosen or _matched(self.columns, names)
        found = _matched({at: self.columns[at] for at in pool}, names)
        if found and (not chosen or found == chosen):
            return [pool[at] for at in named_columns([self.columns[at].name for at in pool], names)]
        if chosen and len(self.reads.symbols) not in (0, len(chosen)):
            raise EvidenceError(self._say_which(f"The observations must be in {len(self.reads.symbols)} column(s)."))
        return chosen or [at for at in pool if re.fullmatch(r"observation( \d+)?", title_of(self.columns[at]))]

    def _timed(self, steps: Sequence[pd.Index], passed: list[int], may_be_observed: bool) -> pd.Index | None:
        """Check the order of the rows, and return their labels. The columns `passed` over may tell the time."""
        read = (clock_of(each, each.name is not None) or clock_of_names(each, [], self.starts) for each in steps)
        given = list(filter(None, read))
        titled = [at for at in passed if at in self.units_of_time and not self.is_dated(at)]
        titled.sort(key=lambda at: CLOCKS.index(self.units_of_time[at]))
        clocks = given if any(each.name is not None for each in steps) else []
        if not any(clock.is_dated for clock in given):
            clocks = [*self._dates(list(filter(self.is_dated, passed)), titled), *clocks]
        clocks = clocks or [clock for clock in given if clock.is_dated or not titled]
        found = list(clocks)
        for at in titled:
            is_told = bool(found) and moves([each.readings[0] for each in found], self.starts)[1].all()
            if clock := clock_of(self.columns[at]) or clock_of_names(
                self.columns[at], [] if is_told else found, self.starts
            ):
                if may_be_observed and is_told:
                    self._refuse_false_clock(clock)
                found += [] if is_told else [clock]
            elif may_be_observed and not self.reads.symbols and not dates.names_days(self.columns[at]):
                notice(f"The column {self.columns[at].name!r} is left out, since its title is that of a time.")
        if found:
            try:
                self.faults = check_order(found, self.starts, self._place, self.uses.marks)
            except RowError as error:
                if len(found) == len(clocks) or not may_be_observed:
                    raise
                said = f"{error} The column {found[-1].cells.name!r} is taken for the time."
                raise RowError(f"{said} {self._if_observed(found[-1].cells)}", error.row) from None
        for each in steps if not given else ():
            self._check_labels(each, is_timed=bool(found))
        is_labelled = any(each.name is not None or each.dtype.kind not in "iu" for each in steps)
        labels = steps if is_labelled or not found else [clock.cells for clock in found]
        labels = [pd.MultiIndex.from_arrays(labels).to_flat_index()] if len(labels) > 1 else labels
        return next(iter(labels), None)

    def _dates(self, dated: list[int], titled: list[int]) -> list[Clock]:
        """The one column of dates, with the time of day added if another column holds that."""
        date_format = self.uses.date_format
        if date_format and not dated and not self.uses.steps:
            dated = [at for at in titled if title_of(self.columns[at]) in ("date", "datetime", "timestamp")]
            titled[:] = [at for at in titled if at not in dated]
            if not dated:
                raise EvidenceError("Say which column holds the dates with index=.")
        if self.uses.steps and self.uses.steps[0].name is not None and len(dated) > 1:
            return []
        clock = (
            clock_of(joined_dates([self.columns[at] for at in dated], date_format, self.uses.in_file))
            if dated
            else None
        )
        return [clock] if clock else []

    def _refuse_false_clock(self, clock: Clock) -> None:
        """Numbers that do not rise may be what was measured, whatever their title."""
        rows, moved = moves(clock.readings, self.starts)
        if (moved < 0).any():
            row = int(rows[np.argmax(moved < 0)])
            place = self._place(row, clock.cells[row])
            said = f"The column {clock.cells.name!r} does not count up at {place}, so it may not be a time."
            raise RowError(f"{said} If it is one, drop it. {self._if_observed(clock.cells)}", row)

    def _refuse_counter(self, column: pd.Index) -> None:
        """Whole numbers that move by one fixed amount in every sequence are the time, under a title that we lack."""
        if direction(column, self.starts, fixed=True):
            raise EvidenceError(
                f"The column {column.name!r} counts the steps of every sequence. If it is the time, make it the index "
                f"with .set_index({column.name!r}). {self._if_observed(column)}"
            )

    def _refuse_countdown(self, left_out: list[pd.Index]) -> None:
        """Where nothing else tells the time, a counter that the model does not read still shows the order."""
        counters = {direction(column, self.starts, fixed=True): column for column in left_out}
        if -1 in counters and 1 not in counters:
            raise EvidenceError(
                f"The column {counters[-1].name!r} counts down, as if the newest row came first. Sort the rows, oldest "
                f"first. If they are in order, use frame.drop(columns={[counters[-1].name]}) to leave it out."
            )

    def _check_labels(self, labels: pd.Index, is_timed: bool) -> None:
        """Labels that tell no time."""
        if labels.name is not None or labels.dtype.kind not in "iu":
            self._refuse_units(labels, is_left_out=True, is_timed=is_timed)
        elif not is_timed and len(self.starts) == 2 and not labels.is_unique:
            notice(
                "The numbers in the index repeat, as after pandas.concat, but the rows are read as one sequence. If "
                "they are several, pass a list of them. If they are one, renumber it with .reset_index(drop=True)."
            )

    def _refuse_units(self, column: pd.Index, is_left_out: bool, is_timed: bool) -> None:
        """A column names units if its values recur, and it has the title of an id or each value has one run of rows."""
        is_titled = _UNIT.fullmatch(str(column.name)) is not None
        if (
            not is_titled
            and column.dtype == np.float64
            and 2 * np.count_nonzero(column[1:] != column[:-1]) > len(column)
        ):
            return  # no runs; this spares a long column of measurements the counting
        try:
            codes, values = column.factorize()
        except TypeError:  # lists in cells, which whoever reads the column will refuse
            return
        changes = np.flatnonzero(np.diff(codes)) + 1
        if not 1 < len(values) < len(codes) or codes.min() < 0:
            return
        is_within = not np.isin(changes, self.starts).all()
        is_in_runs = len(values) > 2 and len(changes) + 1 == len(values) <= len(codes) / 2 and len(codes) >= 10
        is_in_runs &= is_left_out or len(self.columns) != len(self.reads.symbols)
        if is_in_runs and (numbers := clock_of(values)) is not None:
            is_in_runs = not numbers.is_dated and not (numbers.readings[0] % 1).any()
        said = f"The column {column.name!r} looks like an id that tells sequences apart. Name it with by="
        if is_left_out or title_of(column) == "id":
            if is_within and is_titled:
                raise RowError(f"{said}{_VERBS}. If the rows are one sequence, drop the column.", int(changes[0]))
            if is_within and is_in_runs and not is_timed:
                notice(f"{said}, if it does. The rows are read as if it were not there.")
        elif is_titled or (is_in_runs and is_within):
            raise RowError(f"{said}{_VERBS}, or else drop it. {self._if_observed(column)}", int(changes[0]))

    def _readable(self, found: list[int]) -> list[int]:
        """Where the model has no names to go by: the columns that it could read, if that leaves the right number."""
        symbols = self.reads.symbols
        if symbols and len(found) > len(symbols):
            unread = [at for at in found if not any(map(partial(_could_hold, self.columns[at]), symbols))]
            found = [at for at in found if at not in unread]
            for column in map(self.columns.__getitem__, unread if len(found) == len(symbols) else ()):
                if clock_of(column) is None and 1 < column.nunique() <= column.notna().sum() / 2:
                    notice(f"The column {column.name!r} is left out, since the model cannot read it. {GIVE_BY}.")
        if not found or (symbols and len(found) != len(symbols)):
            times = [column.name for column in self.columns.values() if is_clock(column)]
            said = f"The observations must be in {len(symbols) or 'some'} column(s)"
            said += f", besides {listing(times)}, which would label the steps." if times else "."
            raise EvidenceError(self._say_which(said))
        named_columns([self.columns[at].name for at in found], self.reads.names)
        return found


def joined_dates(columns: Sequence[pd.Index], date_format: str | None, in_file: bool = True) -> pd.Index:
    """A column of dates, one of times of day, or the sum of one of each. `date_format` is that of the dates."""
    found = []
    for column in columns:
        is_time = len(columns) > 1 and any(each.dates.dtype.kind == "m" for each in dates.readings(column))
        found.append(dates.as_dates(column, None if is_time else date_format, in_file).rename(column.name or "date"))
    found.sort(key=lambda each: each.dtype.kind)
    if len(found) == 1:
        return found[0]
    if [each.dtype.kind for each in found] != ["M", "m"]:
        raise EvidenceError(
            f"Several columns hold dates: {listing(column.name for column in columns)}. Say which labels the "
            f"steps, as with frame.set_index({columns[0].name!r})."
        )
    return (found[0] + found[1]).rename(found[0].name)


def _counts_up(column: pd.Index) -> bool:
    clock = clock_of(column)
    return clock is not None and len(column) > 2 and bool((np.diff(clock.readings[0]) > 0).all())


def _could_hold(column: pd.Index, symbols: Sequence[Name]) -> bool:
    """Only a column with no trace of a number, or of these symbols, is ruled out."""
    own = [str(symbol).casefold() for symbol in symbols]
    takes_digits = not own or any(map(str.isdecimal, own))
    cells = column.dropna().unique().astype(str).str.casefold()
    has_digits = cells.str.contains(r"\d")
    if not len(cells) or (takes_digits and has_digits.any()) or cells.isin(own).any():
        return True
    return any(get_close_matches(cell, own, 1, 0.65) for cell in cells[cells.str.contains(r"[^\d.,-]")])
