"""Sequences from CSV and TSV: a row for each step."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Name, Names
from bridge.formats.disk import PathLike, as_path, suffix_of
from bridge.formats.faults import Fault, naming, notice
from bridge.formats.tables.columns import (
    Columns,
    known_states,
    names_inputs,
    observations,
    observed_columns,
    refuse_split_decimals,
    symbols_of,
)
from bridge.formats.tables.header import first_full_row, is_comment, is_header, may_be_positions
from bridge.formats.tables.sheet import Sheet, filled_width, plain_cells, read_sheet
from bridge.models.crf import CRF
from bridge.models.hmm import Observed
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Spec


class Loaded(NamedTuple):
    """Sequences under their keys in the file, or else their positions, and the titles of the columns observed."""

    sequences: dict[Name, Any]
    columns: list[str]


def load_sequences(
    path: PathLike,
    model: Spec | None = None,
    *,
    columns: Name | Sequence[Name] | None = None,
    labels: Name | None = None,
    by: Name | None = None,
    header: bool | None = None,
    blank_lines: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> list[Any]:
    """A list of sequences, each in the form that `model` takes as evidence, with None or NaN for a blank.

    `columns` (names, or positions from 0) hold the observations; by default, those that suit the model. Rows with the
    same value in the column `by` form a sequence. `blank_lines` is "split" (they part sequences), "skip" or "missing"
    (each is a missing step). `decimal` is "." or ",". What is not given is told from the file.

    With `labels`, a column of known states or labels, each sequence is an `Observed(observations, states)`.
    """
    layout: dict[str, Any] = {"header": header, "blank_lines": blank_lines, "decimal": decimal, "encoding": encoding}
    return list(read_sequences(path, model, columns=columns, labels=labels, by=by, **layout).sequences.values())


def read_sequences(
    path: PathLike,
    model: Spec | None,
    *,
    columns: Any = None,
    labels: Name | None = None,
    by: Name | None = None,
    header: bool | None = None,
    blank_lines: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Loaded:
    if model is not None and not isinstance(model, ChainSpec):
        raise NotApplicable(f"A {type(model).__name__} does not read sequences. For a network, use bridge.load_cases.")
    for name, value, choices in (
        ("header", header, (True, False)),
        ("blank_lines", blank_lines, ("split", "skip", "missing")),
        ("decimal", decimal, (".", ",")),
    ):
        if value is not None and value not in choices:
            raise OptionError(f"`{name}` is {' or '.join(map(repr, choices))}, not {value!r}.")
    path = as_path(path)
    wanted: list[Any] = (
        [] if columns is None else list(columns) if isinstance(columns, list | tuple | range) else [columns]
    )
    with naming(path, of_data=True):
        names = [name for name in (*wanted, labels, by) if isinstance(name, str) and not name.isdecimal()]
        titles, rows = _split_header(path, read_sheet(path, encoding, decimal), model, names, header)
        width = len(titles) or max([1, *map(filled_width, rows.rows)])
        if not any(rows.rows):
            raise Fault("There are no steps in the file.")
        blank_lines = blank_lines or _meaning_of_blank_lines(rows, titles)
        if blank_lines == "missing":
            rows = Sheet([row or [""] * width for row in rows.rows], rows.lines, rows.separator)
        table = Columns(titles, width, rows.rectangle(width))
        table.body.refuse_totals()
        group = table.position(by) if by is not None else Names(titles).find("sequence")
        tagged = None if labels is None else table.position(labels)
        if not wanted and not decimal and labels is None and by is None:
            refuse_split_decimals(table, model)
        chosen = observed_columns(table, list(map(table.position, wanted)), group, tagged, model)
        members = _runs(rows, blank_lines == "split") if group is None else _groups(table.body, group)
        sequences = _parted(observations(table, chosen, model, decimal), members.values())
        if tagged is not None:
            sequences = list(map(Observed, sequences, _parted(known_states(table, tagged, model), members.values())))
        return Loaded(dict(zip(members, sequences, strict=True)), [titles[at] for at in chosen if titles])


def _split_header(
    path: Path, sheet: Sheet, model: Spec | None, names: list[str], header: bool | None
) -> tuple[list[str], Sheet]:
    """The names of the columns, if they have any, and the rows of data."""
    named = sheet.row_naming(Names(names)) if names and header is not False else None
    first = first_full_row(sheet)
    if named is not None and named > first and is_header(sheet.rows[named], sheet.below(named), None) is False:
        named = None  # a row of data that happens to hold the name
    first = first if named is None else named
    row = sheet.rows[first] or [""]
    if header is None and named is None and isinstance(model, CRF) and model.weights:
        header = names_inputs(plain_cells(row), model)
    if header is None and may_be_positions(row, sheet.below(first)):
        notice(
            f"Line {sheet.lines[first]} is taken as data. If it numbers the columns, as pandas does, say so with "
            "header=True (--header on the command line)."
        )
    if header is None:
        header = named is not None or is_header(row, sheet.below(first), symbols_of(model))
    if header is None and (model is None or suffix_of(path) != ".csv") and len(sheet.rows) > first + 1:
        notice(
            f"Line {sheet.lines[first]} is taken as the names of the columns. "
            "If it is data, say so with header=False (--no-header on the command line)."
        )
    if header is not None and not header:  # what looked like a title may then be a step with blanks
        return [], sheet.below(len(list(itertools.takewhile(is_comment, sheet.rows))) - 1)
    body = sheet.below(first)
    if not any(body.rows):
        raise Fault(f"There are no steps below this line, which is taken as a header: {row}.", sheet.lines[first])
    return plain_cells(row[: filled_width(row)]), body


def _meaning_of_blank_lines(rows: Sheet, titles: list[str]) -> str:
    if not titles or [] not in rows.rows:
        return "split"
    meaning, effect = ("missing", "read as missing steps") if len(titles) == 1 else ("skip", "skipped")
    notice(
        f"Blank lines, such as line {rows.lines[rows.rows.index([])]}, are {effect}. To have them part sequences, "
        "give blank_lines='split' (--blank-lines on the command line); the other choices are 'skip' and 'missing'."
    )
    return meaning


def _runs(rows: Sheet, split: bool) -> dict[Name, Any]:
    """The rows of each sequence, numbered without the blank lines."""
    lengths = [len(list(run)) for filled, run in itertools.groupby(rows.rows, bool) if filled]
    ends = list(itertools.accumulate(lengths)) if split else [sum(lengths)]
    return {n: range(*span) for n, span in enumerate(itertools.pairwise([0, *ends]))}


def _groups(body: Sheet, group: int) -> dict[Name, Any]:
    """The rows of each sequence, in order of first appearance."""
    members: dict[Name, list[int]] = {}
    for row, key in enumerate(body.column(group)):
        if key.strip():
            members.setdefault(key.strip(), []).append(row)
        elif any(map(str.strip, body.rows[row])):
            raise Fault("This row does not say which sequence it belongs to.", body.lines[row])
    return members


def _parted(steps: Any, members: Iterable[Sequence[int]]) -> list[Any]:
    return [steps[rows] if isinstance(steps, np.ndarray) else list(map(steps.__getitem__, rows)) for rows in members]
