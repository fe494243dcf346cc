"""Sequences from CSV, TSV and Excel. The file becomes a typed table, which is then read as a DataFrame would be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, Names
from bridge.core.options import choice
from bridge.formats import tagged_texts
from bridge.formats.case_tables import frame_from
from bridge.formats.disk import PathLike, as_path
from bridge.formats.faults import Fault, at_line, naming, refuse_all
from bridge.formats.headers import WORDS, Header, header_of
from bridge.formats.tables import Body, Sheet, tell_notes, without_empty_end
from bridge.inputs.cells import BLANK_MARKS
from bridge.inputs.dates import holds_dates
from bridge.inputs.long_tables import Arrangement, Uses, arranged, is_clock, joined_dates, title_of
from bridge.inputs.notices import RowError, notice
from bridge.inputs.panels import Loaded, LongTable, Observed, Panel, StepColumns
from bridge.inputs.profiles import note_on_twins, refuse_faults
from bridge.models.sequences import SequenceSpec
from bridge.models.spec import Evidence, Spec, checked_spec

#: One column or several, each by its title or by its position from 0.
Columns = Name | Sequence[Name] | None


def load_sequences(
    path: PathLike,
    model: Spec | None = None,
    *,
    columns: Columns = None,
    drop: Columns = None,
    labels: Name | None = None,
    by: Columns = None,
    index: Columns | Literal[False] = None,
    header: bool | None = None,
    blank_lines: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
) -> list[Evidence]:
    """A list of sequences, each in the form that `model` takes as evidence, with None or NaN for a blank.

    `columns` (titles, or positions from 0) hold the observations, and those in `drop` are ignored. Rows with the same
    value in the column `by` form a sequence. With `labels`, a column of known states or labels, each sequence is an
    `Observed(observations, states)`.

    A column of dates, or the column `index`, labels the steps: each sequence is then a pandas Series or DataFrame.
    `index=False` leaves the time aside, and `date_format`, such as "%d/%m/%Y", says how dates are written.

    `blank_lines` is "split" (they part sequences), "skip" or "missing" (each is a missing step). `decimal` is "." or
    ",". What is not given is told from the file's layout; where that leaves two readings, the file is refused.
    """
    layout = Layout(columns, drop, labels, by, index, header, blank_lines, decimal, date_format, encoding)
    panel = read_sequences(path, model, layout)
    if type(panel) is not LongTable:
        return list(panel)
    return Loaded(_as_evidence(panel, model, is_indexed=bool(_listed(index))), panel)


def _as_evidence(panel: LongTable, model: Spec | None, is_indexed: bool) -> list[Evidence]:
    """Plain lists or arrays, where a sequence needs no labels and has cells of one kind."""
    if not is_indexed and panel.labels is not None and panel.labels.dtype.kind in "iuf":
        panel = replace(panel, labels=None)
    table = panel.table
    are_numbers = all(dtype.kind == "f" for dtype in table.dtypes)
    if _reads(model).by_name or (table.shape[1] > 1 and (panel.labels is not None or not are_numbers)):
        return list(panel)
    if panel.labels is not None:
        return list(replace(panel, table=table.iloc[:, 0].rename(table.columns[0] or None)))
    steps = table.to_numpy(copy=True)
    if table.shape[1] == 1:
        steps = steps[:, 0].tolist() if not are_numbers else steps[:, 0] if model else _whole_if_possible(steps[:, 0])
    return _parted(steps, panel.states, panel.starts)


@dataclass(frozen=True)
class Layout:
    """The options of `load_sequences`."""

    columns: Columns = None
    drop: Columns = None
    labels: Name | None = None
    by: Columns = None
    index: Columns | Literal[False] = None
    header: bool | None = None
    blank_lines: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None


def read_sequences(
    path: PathLike,
    model: Spec | None,
    layout: Layout,
    keep_unknown: bool = False,
    kept: Sequence[Name] = (),
    as_words: Sequence[Name] = (),
) -> Panel:
    """With `keep_unknown`, a cell that the model cannot read stays as it was typed, for a batch or a fit to judge.

    The columns `kept` are observed, whatever they look like. So are those read `as_words`.
    """
    reads, states = _reads(model), getattr(model, "known_states", None) or ()
    if layout.header not in (None, True, False):
        raise OptionError(f"`header` is True or False, not {layout.header!r}.")
    meaning = layout.blank_lines and choice("meaning of blank lines", layout.blank_lines, ("split", "skip", "missing"))
    named = [_listed(each) for each in (layout.columns, layout.labels, layout.by, layout.index, layout.drop)]
    with naming(path := as_path(path), of_data=True):
        sheet = Sheet(path, layout.encoding, layout.decimal)
        header = header_of(sheet, reads, [name for each in named for name in each], layout.header)
        chosen, labels, by, index, dropped = ([*dict.fromkeys(map(header.position, each))] for each in named)
        used = [*labels, *by, *index, *dropped]
        for at in (at for at in used if [*chosen, *used].count(at) > 1):
            raise OptionError(f"Two options name the column {header.titles[at]!r}, but a column has only one use.")
        body = sheet.body(header.first, len(header.titles))
        if layout.date_format:  # which may put the day before the month even in 2024-02-01
            body = replace(body, frame=body.as_typed()[body.frame.columns])
        body = body if meaning == "missing" else without_empty_end(body)
        if not len(body.lines):
            raise Fault("There are no steps in the file." + " Its only row is taken as a header." * bool(header))
        if sheet.separator == "," and not (header or layout.decimal or chosen or used):
            _refuse_split_decimals(body, reads)
        free = [at for at in range(len(header.titles)) if at not in used]
        is_text = _is_text(header, body, chosen or free, reads, bool(labels))
        if is_grouped := bool(by or (header and any(title_of(_cells(header, body, at)) == "sequence" for at in free))):
            body, starts = body.only(~body.empty), None
        else:
            meaning = meaning or _meaning_of_blank_lines(header, body, is_text, bool(labels), bool(index))
            body, starts = _without_blank_lines(body, meaning, is_text)
        if reads.features is not None and not chosen:
            others = [at for at in free if not is_grouped or title_of(_cells(header, body, at)) != "sequence"]
            chosen = tagged_texts.feature_columns(header, body, others, reads.features, () if labels else states)
        is_timed = layout.index is not False and reads.features is None and not (is_text and not index)
        words = list(map(header.position, as_words))
        uses = Uses(chosen, kept=[*map(header.position, kept), *words], starts=starts, date_format=layout.date_format)
        uses = replace(uses, steps=() if is_timed else None, marks=keep_unknown and model is not None, in_file=True)
        observed, rows, starts, keys, steps, faults = _arranged(header, body, free, by, index, reads, uses)
        known = None if not labels else _labels(header, body, labels[0], states)[rows]
        listed = None if keys is None else [*keys]
        if reads.features is not None:
            features = tagged_texts.steps_of(header, body, observed, reads.features)
            return Panel(_parted([features[row] for row in rows.tolist()], known, starts), listed)
        table = _observations(header, body, observed, reads, observed if is_text else words, keep_unknown)
        table = table if keys is None else table.take(rows).reset_index(drop=True)
        panel = LongTable(table, starts, listed, steps, known)
        panel.faults = faults
        return panel


def _reads(model: Spec | None) -> StepColumns:
    if model is None:
        return StepColumns()
    if not isinstance(spec := checked_spec(model), SequenceSpec):
        raise NotApplicable(f"A {type(model).__name__} does not read sequences. For a network, use bridge.load_cases.")
    return spec.step_columns


def _listed(columns: Columns | Literal[False]) -> list[Any]:
    if isinstance(columns, list | tuple | range):
        return list(columns)
    return [] if columns is None or columns is False else [columns]


def _cells(header: Header, body: Body, at: int) -> pd.Index:
    cells = body.frame[at].to_numpy()
    return pd.Index(cells, cells.dtype, name=header.titles[at])


def _refuse_split_decimals(body: Body, reads: StepColumns) -> None:
    """Rows such as 12,5 with no header."""
    if body.frame.shape[1] == 2 and not any(reads.symbols) and len(reads.symbols) < 2 and reads.features is None:
        cells = body.frame.dropna().astype(str)
        if len(cells) and all(cells[at].str.fullmatch(r"\s*-?\d+\s*").all() for at in (0, 1)):
            raise Fault(
                f"{','.join(cells.iloc[0])!r} may be two numbers, or one with a decimal comma. Give the decimal mark "
                "with decimal=. Or is only one of them observed? Say which with columns=, among 0, 1.",
                int(cells.index[0]),
            )


def _is_text(header: Header, body: Body, observed: list[int], reads: StepColumns, is_labelled: bool) -> bool:
    """Whether the steps are the words of sentences."""
    if reads.features is not None or any(str(header.titles[at]).casefold() in WORDS for at in observed):
        return True
    if reads.symbols or header or len(header.titles) == 1 or not (is_labelled or body.blank.any()):
        return False
    return all(body.profile(at, at).kind == "words" for at in observed)


def _meaning_of_blank_lines(header: Header, body: Body, is_text: bool, is_labelled: bool, has_index: bool) -> str:
    if not body.empty.any() or not header:
        return "split"
    columns = [_cells(header, body, at) for at in body.frame]
    if not is_text and (has_index or any(map(holds_dates, columns))):
        return "skip"
    if is_text or (is_labelled and not any(map(is_clock, columns))):
        return "split"
    meaning, effect = ("missing", "read as missing steps") if len(columns) == 1 else ("skip", "skipped")
    if body.blank.any():
        notice(
            f"Blank lines, such as line {body.lines[body.blank][0]}, are {effect}. To have them part sequences, give "
            "blank_lines='split'; the other choices are 'skip' and 'missing'."
        )
    return meaning


def _without_blank_lines(body: Body, meaning: str, is_text: bool) -> tuple[Body, Ints | None]:
    """The steps, and where each sequence starts if blank lines part them."""
    gaps = body.empty if is_text else body.blank  # a spreadsheet saves the gap between sentences as blank cells
    if meaning == "missing" or not gaps.any():
        return body, None
    before = np.cumsum(~gaps)
    return body.only(~gaps), np.unique(np.r_[0, before[gaps], before[-1]]) if meaning == "split" else None


def _arranged(
    header: Header, body: Body, free: list[int], by: list[int], index: list[int], reads: StepColumns, uses: Uses
) -> Arrangement:
    """As in pandas, an `index` of two columns is (unit, step), unless both tell the time."""
    if len(index) == 2 and not by and not is_clock(_cells(header, body, index[0]), counters=False):
        by, index = index[:1], index[1:]
    try:
        dated = [at for at in index if holds_dates(_cells(header, body, at))] or index[:1] * bool(uses.date_format)
        steps = [joined_dates([_cells(header, body, at) for at in dated], uses.date_format)] if dated else []
        for at in (at for at in index if at not in dated):
            column = body.profile(at, header.titles[at])
            cells = body.words(at) if column.kind != "numbers" or column.slip else _whole_if_possible(column.cells)
            steps.append(pd.Index(cells, name=header.titles[at] or "step"))
        units = [pd.Index(body.words(at), object, name=header.titles[at]) for at in by]
        uses = replace(uses, units=units, steps=None if uses.steps is None else steps)
        return arranged({at: _cells(header, body, at) for at in free}, len(body.lines), reads, uses)
    except RowError as error:
        with at_line(None if error.row is None else int(body.lines[error.row])):
            raise


def _observations(
    header: Header, body: Body, observed: list[int], reads: StepColumns, words: list[int], keep_unknown: bool
) -> pd.DataFrame:
    """The columns take the model's own names. One error names all that are bad."""
    titles = list(reads.names) or [
        header.titles[at] if header and header.titles[at] else n for n, at in enumerate(observed)
    ]
    if not reads.symbols:
        columns = _without_model(header, body, observed, words, keep_unknown)
        return frame_from(dict(enumerate(columns)), pd.RangeIndex(len(body.lines))).set_axis(titles, axis=1)
    symbols = reads.symbols
    if reads.by_name:
        positions = [Names(reads.names).position(header.titles[at]) for at in observed]
        if len(set(positions)) < len(positions):
            raise EvidenceError(f"Two columns name {reads.names[max(positions, key=positions.count)]!r}.")
        titles, symbols = [reads.names[v] for v in positions], [reads.symbols[v] for v in positions]
    columns, faults = [], []
    for at, own in zip(observed, symbols, strict=True):
        title = header.titles[at] if header else None
        kind = "symbol" if len(header.titles) == 1 else f"symbol of the column {header.titles[at]!r}"
        try:
            cells = body.states(at, own, kind, None, keep_unknown) if own else body.numbers(at, title, keep_unknown)
            columns.append(cells)
        except Fault as fault:
            faults.append(fault)
    refuse_all(faults)
    return frame_from(dict(enumerate(columns)), pd.RangeIndex(len(body.lines))).set_axis(titles, axis=1)


def _without_model(
    header: Header, body: Body, observed: list[int], words: list[int], is_for_fit: bool
) -> list[NDArray[Any]]:
    """Numbers or words, as the profile of each column says. A fit reads the words for itself, and makes the notes."""
    found = {at: body.profile(at, header.titles[at] if header else None) for at in observed if at not in words}
    if is_for_fit and any(column.slip for column in found.values()):
        refuse_faults(found.values())
    numbers = {at: column for at, column in found.items() if column.kind == "numbers"}
    numbers = {at: column for at, column in numbers.items() if not (is_for_fit and column.doubt)}
    if faults := [fault for column in numbers.values() if (fault := column.slip or column.doubt)]:
        raise Fault(" ".join(faults))
    read = numbers if is_for_fit else {at: each for at, each in found.items() if each.kind in ("numbers", "words")}
    tell_notes(read.values())
    return [read[at].cells if at in read else body.words(at) for at in observed]


def _labels(header: Header, body: Body, at: int, states: Sequence[Name]) -> NDArray[Any]:
    """Labels are names, whatever they look like."""
    if states:
        return body.states(at, states, "state or label")
    words = body.words(at)
    for note in note_on_twins(sorted(set(words) - {None}), header.titles[at]):
        notice(note)
    return np.where(pd.Index(words, object).isin(BLANK_MARKS - {"?", "*"}), np.array(None), words)


def _whole_if_possible(column: Floats) -> Floats | list[int | None]:
    """With no model, whole numbers may be symbols or counts."""
    if (column > np.floor(column)).any() or (abs(column) > 2**53).any():
        return column
    missing = np.isnan(column)
    whole = np.where(missing, 0, column).astype(np.int64).astype(object)
    whole[missing] = None
    return whole.tolist()


def _parted(steps: Any, states: NDArray[Any] | None, starts: Ints) -> list[Any]:
    spans = [slice(*ends) for ends in pairwise(starts.tolist())]
    return [steps[span] if states is None else Observed(steps[span], states[span].tolist()) for span in spans]
