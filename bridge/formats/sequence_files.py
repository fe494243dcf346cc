"""Sequences from CSV, TSV and Excel: a row for each step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, listing
from bridge.core.options import choice
from bridge.formats import cells
from bridge.formats.case_files import VariableColumns, as_frame, matched
from bridge.formats.columns import (
    WORDS,
    Columns,
    columns_of,
    feature_columns,
    feature_prefix,
    observed_columns,
    refuse_split_decimals,
)
from bridge.formats.disk import PathLike, as_path
from bridge.formats.faults import Fault, naming, notice
from bridge.formats.sheets import TOP, Body, Sheet, Types, column_called, without_empty_end
from bridge.models.crf import CRF
from bridge.models.dynamic import DynamicNetwork
from bridge.models.hmm import HMM, Observed
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Evidence, Spec, checked_spec


def load_sequences(
    path: PathLike,
    model: Spec | None = None,
    *,
    columns: Name | Sequence[Name] | None = None,
    labels: Name | None = None,
    by: Name | None = None,
    index: Name | Literal[False] | None = None,
    header: bool | None = None,
    blank_lines: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
) -> list[Evidence]:
    """A list of sequences, each in the form that `model` takes as evidence, with None or NaN for a blank.

    `columns` (titles, or positions from 0) hold the observations. Rows with the same value in the column `by` form a
    sequence. With `labels`, a column of known states or labels, each sequence is an `Observed(observations, states)`.

    A column of dates, or the column `index`, labels the steps: each sequence is then a pandas Series or DataFrame.
    `index=False` leaves dates aside, and `date_format`, such as "%d/%m/%Y", says how they are written.

    `blank_lines` is "split" (they part sequences), "skip" or "missing" (each is a missing step). `decimal` is "." or
    ",". What is not given is told from the file's layout; where that leaves two readings, the file is refused.
    """
    layout = Layout(columns, labels, by, index, header, blank_lines, decimal, date_format, encoding)
    return list(read_sequences(path, model, layout).sequences.values())


@dataclass(frozen=True)
class Layout:
    """The options of `load_sequences`."""

    columns: Name | Sequence[Name] | None = None
    labels: Name | None = None
    by: Name | None = None
    index: Name | Literal[False] | None = None
    header: bool | None = None
    blank_lines: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None

    @property
    def chosen(self) -> list[Any]:
        if isinstance(self.columns, list | tuple | range):
            return list(self.columns)
        return [] if self.columns is None else [self.columns]


class Loaded(NamedTuple):
    """Sequences under their keys in the file, or else their positions, and the titles of the columns observed."""

    sequences: dict[Name, Any]
    columns: list[str]


@dataclass
class _Roles:
    """The positions of columns. `numeric` are some of the `observed`; `clocks` were passed over for their titles."""

    group: int | None
    labels: int | None
    index: int | None = None
    observed: list[int] = field(default_factory=list)
    numeric: list[int] = field(default_factory=list)
    clocks: list[int] = field(default_factory=list)
    variables: VariableColumns | None = None


def read_sequences(path: PathLike, model: Spec | None, layout: Layout) -> Loaded:
    if model is not None and not checked_spec(model).reads_sequences:
        raise NotApplicable(f"A {type(model).__name__} does not read sequences. For a network, use bridge.load_cases.")
    if layout.header not in (None, True, False):
        raise OptionError(f"`header` is True or False, not {layout.header!r}.")
    meaning = layout.blank_lines and choice("meaning of blank lines", layout.blank_lines, ("split", "skip", "missing"))
    with naming(path := as_path(path), of_data=True):
        sheet = Sheet(path, layout.encoding, layout.decimal)
        table = columns_of(sheet, model, [*layout.chosen, layout.labels, layout.by, layout.index], layout.header)
        roles = _roles(table, model, layout)
        body = sheet.body(table.first, table.titles, _types(table, roles, layout.date_format))
        if meaning != "missing":
            body = without_empty_end(body)
        if not len(body.lines):
            raise Fault("There are no steps in the file." + " Its only row is taken as a header." * table.has_header)
        is_text = _is_text(table, roles, body, model)
        meaning = meaning or _meaning_of_blank_lines(table, roles, body, is_text)
        body, keys, starts = _in_sequences(body, roles.group, meaning, is_text)
        index = None if roles.index is None else _index(table, roles.index, body, starts, layout.date_format)
        for at in roles.clocks:
            _refuse_false_clock(table, at, body, starts)
        sequences = _parted(_observations(table, roles, body, model, index, is_text), starts)
        if roles.labels is not None:
            sequences = list(map(Observed, sequences, _parted(_labels(table, roles.labels, body, model), starts)))
        return Loaded(dict(zip(keys, sequences, strict=True)), [table.titles[at] for at in roles.observed])


def _roles(table: Columns, model: Spec | None, layout: Layout) -> _Roles:
    positions, chosen = range(len(table.titles)), list(map(table.position, layout.chosen))
    group = next((at for at in positions if table.is_titled(at, ["sequence"]) and at not in chosen), None)
    roles = _Roles(
        group if layout.by is None else table.position(layout.by),
        None if layout.labels is None else table.position(layout.labels),
    )
    free = [at for at in positions if at not in (roles.group, roles.labels)]
    if layout.index is not None and layout.index is not False:
        roles.index = table.position(layout.index)
        free = [at for at in free if at != roles.index]
    given = [*set(chosen), *(at for at in (roles.group, roles.labels, roles.index) if at is not None)]
    for at in (at for at in given if given.count(at) > 1):
        raise OptionError(f"Two options name {column_called(table.titles, at)}, but a column has only one use.")
    if isinstance(model, CRF):
        roles.index, roles.observed = None, chosen or feature_columns(table, free, model, roles.labels is not None)
        return roles
    if isinstance(model, DynamicNetwork):
        roles.variables = _variables(table, chosen, free, model)
        roles.observed = list(roles.variables.positions.values())
        roles.numeric = roles.variables.numeric(table.sheet, table.first)
        roles.clocks = [] if chosen else [at for at in free if at not in roles.observed]
    else:
        if not (chosen or layout.decimal) and len(free) == len(positions):
            refuse_split_decimals(table, model)
        roles.observed, roles.clocks = observed_columns(table, chosen, free, model)
        if symbols := cells.column_symbols(model):
            roles.numeric = [at for at, own in zip(roles.observed, symbols, strict=True) if not own]
        else:
            roles.numeric = [at for at in roles.observed if not (top := table.sample(at)) or cells.holds_numbers(top)]
    if layout.index is None:
        roles.index = _date_column(table, [at for at in free if at not in roles.observed], layout.date_format)
    return roles


def _variables(table: Columns, chosen: list[int], free: list[int], model: DynamicNetwork) -> VariableColumns:
    """A log may leave variables out, so a column that names none could be a misspelt one."""
    titles = [title if at in (chosen or free) else "" for at, title in enumerate(table.titles)]
    found = matched(titles, model.names)
    others = [at for at in chosen or free if at not in found.values() and (chosen or not table.is_clock(at))]
    if not table.has_header:
        raise EvidenceError(
            f"No row at the top names a variable. The header should name some of {listing(model.names)}."
        )
    if others:
        raise table.say_which(
            f"The column {titles[others[0]]!r} matches no variable, so not all columns can be read. "
            f"{model.names.hint(titles[others[0]])} To part logs by it, give by= (--by on the command line)."
        )
    return VariableColumns(model.names, model.numbered, found)


def _date_column(table: Columns, others: list[int], date_format: str | None) -> int | None:
    dated = [at for at in others if cells.holds_dates(table.sample(at))]
    titled = [at for at in others if table.is_titled(at, ("date", "datetime", "timestamp")) and table.sample(at)]
    if date_format and not dated and not titled:
        raise EvidenceError(
            f"Say which column holds the dates with index= (--index on the command line), among {table.choices}."
        )
    if len(dated) > 1:
        raise EvidenceError(
            f"Several columns hold dates: {listing(table.titles[at] or at for at in dated)}. "
            "Say which labels the steps with index= (--index on the command line)."
        )
    if titled and not dated and not date_format:
        notice(
            f"The steps are numbered, since the column {table.titles[titled[0]]!r} holds no usual dates. "
            "To have it read, give its format, such as %Y%m%d, with date_format= (--date-format on the command line)."
        )
        return None
    return next(iter(dated or titled), None)


def _types(table: Columns, roles: _Roles, date_format: str | None) -> Types:
    names = {at for at in (*roles.observed, roles.labels, roles.group) if at is not None} - set(roles.numeric)
    if roles.index is None:
        return Types(roles.numeric, names)
    if not date_format and cells.holds_iso_dates(table.sample(roles.index)):
        return Types(roles.numeric, names, iso_dates=[roles.index])
    return Types(roles.numeric, names, labels=[roles.index])


def _is_text(table: Columns, roles: _Roles, body: Body, model: Spec | None) -> bool:
    """Whether the steps are the words of sentences."""
    if isinstance(model, CRF) or any(table.is_titled(at, WORDS) for at in roles.observed):
        return True
    is_bare = model is None and not table.has_header and len(table.titles) > 1 and not roles.numeric
    return is_bare and (roles.labels is not None or bool(body.blank.any()))


def _meaning_of_blank_lines(table: Columns, roles: _Roles, body: Body, is_text: bool) -> str:
    if roles.group is not None or (roles.index is not None and table.has_header):
        return "skip"
    is_timed = any(map(table.is_clock, range(len(table.titles))))
    if is_text or not table.has_header or (roles.labels is not None and not is_timed):
        return "split"
    meaning, effect = ("missing", "read as missing steps") if len(table.titles) == 1 else ("skip", "skipped")
    if body.blank.any():
        notice(
            f"Blank lines, such as line {body.lines[body.blank][0]}, are {effect}. To have them part sequences, give "
            "blank_lines='split' (--blank-lines split on the command line); the other choices are 'skip' and 'missing'."
        )
    return meaning


def _in_sequences(body: Body, group: int | None, meaning: str, is_text: bool) -> tuple[Body, Sequence[Name], Ints]:
    """The steps, with those of a sequence together; the key of each sequence; and where each starts, then the end."""
    if group is not None:
        body = body.only(~body.empty)
        codes, keys = pd.factorize(body.column(group).as_words())
        if (codes < 0).any() or not len(codes):
            raise Fault("This row does not say which sequence it belongs to.", next(iter(body.lines[codes < 0]), None))
        order = np.argsort(codes, kind="stable")
        body = Body(body.frame.iloc[order], body.lines[order], body.blank[order], body.empty[order])
        return body, keys.tolist(), np.searchsorted(codes[order], np.arange(len(keys) + 1))
    gaps = body.empty if is_text else body.blank  # a spreadsheet saves the gap between sentences as blank cells
    if meaning == "missing" or not gaps.any():
        return body, [0], np.array([0, len(gaps)])
    before = np.cumsum(~gaps)
    starts = np.unique(np.r_[0, before[gaps] if meaning == "split" else 0, before[-1]])
    return body.only(~gaps), range(len(starts) - 1), starts


def _first_fall(falls: NDArray[np.bool_], starts: Ints) -> int | None:
    """`falls` compares each row with the one before. The first row of a sequence has none before it."""
    rows = np.setdiff1d(np.flatnonzero(falls) + 1, starts)
    return int(rows[0]) if len(rows) else None


def _index(table: Columns, position: int, body: Body, starts: Ints, date_format: str | None) -> pd.Index:
    column, title, sample = body.column(position), table.titles[position] or None, table.sample(position)
    if not (date_format or cells.holds_dates(sample)):
        labels = pd.Index(column.as_words(), name=title)
        numbers = pd.to_numeric(labels, errors="coerce")
        return labels if numbers.hasnans or not cells.holds_numbers(sample) else numbers
    dates = cells.as_dates(column, date_format).rename(title or "date")
    if (row := _first_fall(dates[1:] < dates[:-1], starts)) is not None:
        raise Fault(
            "The dates go back here, but rows are steps in the order of time. Sort the rows, oldest first. If the file "
            "holds several sequences, name the column that tells them apart with by= (--by on the command line).",
            int(body.lines[row]),
        )
    _report_gap(dates, body, starts)
    return dates


def _report_gap(dates: pd.DatetimeIndex, body: Body, starts: Ints) -> None:
    """Where most dates are evenly spaced, a longer gap means that steps are missing. Weekends may be left out."""
    days = ((dates[1:] - dates[:-1]) / pd.Timedelta(days=1)).to_numpy()
    lengths, counts = np.unique(days[:TOP][days[:TOP] > 0], return_counts=True)
    if not len(counts) or 2 * counts.max() < counts.sum():
        return
    usual = lengths[np.argmax(counts)]
    longest = 4 if usual == 1 and (dates.day_of_week < 5).all() else 1.5 * usual
    if (row := _first_fall(days > longest, starts)) is not None:
        notice(
            f"The dates are evenly spaced, but skip ahead at line {body.lines[row]}. Each row is read as one step. "
            "If steps are missing there, give each a row with its date and blank cells."
        )


def _refuse_false_clock(table: Columns, position: int, body: Body, starts: Ints) -> None:
    """Numbers that do not rise may be what was measured, whatever their title. An id that recurs names a sequence."""
    column, title = body.frame[position], table.titles[position]
    if column.dtype.kind in "iuf" and title:
        row = _first_fall(np.diff(column.to_numpy(float)) <= 0, starts)
    elif table.is_titled(position, ["id"]):
        row = _first_fall(column.to_numpy()[1:] == column.to_numpy()[:-1], starts)
    else:
        return
    if row is not None:
        raise table.say_which(
            f"The column {title!r} does not count up at line {body.lines[row]}. If it tells sequences apart, name it "
            "with by= (--by on the command line). Otherwise it too may hold observations."
        )


def _observations(
    table: Columns, roles: _Roles, body: Body, model: Spec | None, index: pd.Index | None, is_text: bool
) -> Any:
    """A list, an array, a Series or a DataFrame, with an entry for each row."""
    if isinstance(model, CRF):
        return _features(table, roles.observed, body, model)
    steps = pd.RangeIndex(len(body.lines)) if index is None else index
    if roles.variables is not None:
        return as_frame(roles.variables.read(body, roles.numeric), steps)
    columns: list[NDArray[Any]] = []
    for at, symbols in zip(roles.observed, cells.column_symbols(model) or [()] * len(roles.observed), strict=True):
        column, title = body.column(at), column_called(table.titles, at)
        if at in roles.numeric:
            columns.append(column.as_floats(title))
        elif symbols:
            columns.append(column.as_states(symbols, "symbol" if len(table.titles) == 1 else f"symbol of {title}"))
        else:
            columns.append(column.as_words() if is_text else column.as_categories(title, cells.NOT_AVAILABLE))
    titles = [table.titles[at] or number for number, at in enumerate(roles.observed)]
    titles = list(model.columns) if isinstance(model, HMM) and model.columns else titles
    if len(columns) > 1:
        if index is None and len(roles.numeric) == len(columns):
            return np.column_stack(columns)
        return as_frame(dict(enumerate(columns)), steps).set_axis(titles, axis=1)
    if index is not None:
        return pd.Series(columns[0], index, columns[0].dtype, name=titles[0] or None)
    if not roles.numeric:
        return columns[0].tolist()
    return _whole_if_possible(columns[0]) if model is None else columns[0]


def _whole_if_possible(column: Floats) -> Floats | list[int | None]:
    """With no model, whole numbers may be symbols or counts."""
    if (column > np.floor(column)).any() or (abs(column) > 2**53).any():
        return column
    missing = np.isnan(column)
    whole = np.where(missing, 0, column).astype(np.int64).astype(object)
    whole[missing] = None
    return whole.tolist()


def _features(table: Columns, observed: list[int], body: Body, model: CRF) -> list[list[str]]:
    prefixes = [feature_prefix(table.titles[at]) for at in observed]
    rows = zip(*(body.column(at).as_words().tolist() for at in observed), strict=True)
    steps = [[prefix + word for prefix, word in zip(prefixes, row, strict=True) if word] for row in rows]
    if model.weights and not any(name in model.weights for step in steps for name in step):
        raise EvidenceError(
            f"The CRF knows none of these features, such as {listing(steps[0], 3)}. Its own are like "
            f"{listing(list(model.weights)[:3])}. Lay the file out like the one that it was trained on."
        )
    return steps


def _labels(table: Columns, position: int, body: Body, model: Spec | None) -> list[Name | None]:
    if isinstance(model, ChainSpec) and model.codes.listed:
        return body.column(position).as_states(model.codes.listed, "state or label").tolist()
    return body.column(position).as_categories(column_called(table.titles, position), cells.NOT_AVAILABLE).tolist()


def _parted(steps: Any, starts: Ints) -> list[Any]:
    if len(starts) == 2:
        return [steps]
    if not isinstance(steps, pd.Series | pd.DataFrame):
        return [steps[start:end] for start, end in pairwise(starts.tolist())]
    parts = [steps.iloc[start:end] for start, end in pairwise(starts.tolist())]
    return [part.reset_index(drop=True) for part in parts] if isinstance(steps.index, pd.RangeIndex) else parts
