"""Sequences from CSV and TSV: a row for each step."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bridge.errors import NotApplicable, OptionError
from bridge.formats.disk import PathLike, as_path, suffix_of
from bridge.formats.faults import Fault, naming, notice
from bridge.formats.tables.columns import Columns, feature_prefix, known_states, observations, symbols_of
from bridge.formats.tables.header import first_full_row, is_comment, is_header
from bridge.formats.tables.sheet import Sheet, filled_width, plain_cells, read_sheet
from bridge.graph.names import Name, Names
from bridge.models.crf import CRF
from bridge.models.hmm import Observed
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Spec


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
        steps = observations(table, list(map(table.position, wanted)), (group, tagged), model, decimal)
        members = _runs(rows, blank_lines == "split") if group is None else _groups(table.body, group)
        if tagged is None:
            return _parted(steps, members)
        return list(map(Observed, _parted(steps, members), _parted(known_states(table, tagged, model), members)))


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
        prefixes = tuple(feature_prefix(title) for title in plain_cells(row) if title)
        header = any(feature.startswith(prefixes) for feature in model.weights)
    if header is None:
        header = named is not None or is_header(row, sheet.below(first), symbols_of(model))
    if header is None and suffix_of(path) != ".csv" and len(sheet.rows) > first + 1:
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


def _runs(rows: Sheet, split: bool) -> list[Sequence[int]]:
    """The rows of each sequence, numbered without the blank lines."""
    lengths = [len(list(run)) for filled, run in itertools.groupby(rows.rows, bool) if filled]
    ends = list(itertools.accumulate(lengths)) if split else [sum(lengths)]
    return [range(start, end) for start, end in itertools.pairwise([0, *ends])]


def _groups(body: Sheet, group: int) -> list[Sequence[int]]:
    """The rows of each sequence, in order of first appearance."""
    members: dict[str, list[int]] = {}
    for row, key in enumerate(body.column(group)):
        if key.strip():
            members.setdefault(key.strip(), []).append(row)
        elif any(map(str.strip, body.rows[row])):
            raise Fault("This row does not say which sequence it belongs to.", body.lines[row])
    return list(members.values())


def _parted(steps: Any, members: list[Sequence[int]]) -> list[Any]:
    return [steps[rows] if isinstance(steps, np.ndarray) else list(map(steps.__getitem__, rows)) for rows in members]
