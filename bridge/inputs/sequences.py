"""The one reader of sequences: whether data is one sequence or many, in whatever form a user holds it."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np

from bridge.core.arrays import Ints, starts_of
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, is_missing
from bridge.inputs.cells import place_of, refuse_totals
from bridge.inputs.notices import CellError, RowError
from bridge.inputs.panels import Loaded, LongTable, Observed, Panel, StepColumns, observations_in

if TYPE_CHECKING:
    import pandas as pd

#: Equal lists of fewer numbers than this may as well be the rows of a table as short sequences.
MIN_PLAIN_LENGTH = 10


class Grouped(NamedTuple):
    """A table, and the columns or levels of its index that tell its sequences apart."""

    table: Any
    by: Sequence[Name]


def grouped(data: object, by: Name | Sequence[Name] | None) -> object:
    """The data and the option `by` as one value, which `read_sequences` takes."""
    if by is None:
        return data
    if not is_pandas(observations_in(data)):
        raise EvidenceError("`by` names a column or a level of the index, so the data must be one DataFrame or Series.")
    return Grouped(data, [by] if isinstance(by, str) or not isinstance(by, Sequence) else list(by))


def read_sequences(
    data: Any, reads: StepColumns, labels: Any = None, *, kept: Collection[Name] = (), many: bool = False
) -> Panel:
    """From one sequence, a list or a mapping of them, or a long table. With `many`, it cannot be one sequence.

    `labels` are known states: for each sequence, for each row of a table, or as the title of a column. The columns
    `kept` are observed, whatever they look like.
    """
    if isinstance(data, Panel) and labels is None:
        return data
    if type(data) is Loaded and (loaded := data.table) is not None:
        if labels is None and (panel := _with_titles(data, loaded, reads, many)) is not None:
            return panel
        data = data if loaded.keys is None else dict(zip(loaded.keys, data, strict=True))
    data, by = data if type(data) is Grouped else (data, ())
    table = observations_in(data)
    if table is not data and is_pandas(table) and (by or not isinstance(data.states, Mapping)):
        data, labels = table, data.states if labels is None else labels
    if is_pandas(data) and (by or data.ndim == 2 or data.index.nlevels > 1 or _is_single(data, reads)):
        table = _read_table(data, reads, by, labels, kept, marks=many)
        if many and table.keys is None:
            raise EvidenceError(
                "Give a list of sequences, or name the column that tells the table's sequences apart with by=."
            )
        return table
    keys = None
    if isinstance(data, Mapping) and (many or not _is_one_log(data, reads)):
        if isinstance(labels, Mapping) and labels.keys() == data.keys():
            labels = [labels[key] for key in data]
        keys, data = list(data), data.values()
    elif not many and _is_single(data, reads):
        data, labels = [data], labels if labels is None or is_nested(listed(labels, "labels")[0]) else [labels]
    elif not reads.symbols and reads.features is None and labels is None and _may_be_rows(data):
        raise EvidenceError(
            f"{len(data):,} short lists of equal length may be the rows of one sequence, or many short sequences. "
            "Pass [data] for the first, or dict(enumerate(data)) for the second."
        )
    items = list(listed(data, "sequences", "sequence"))
    if labels is not None and len(labels := listed(labels, "labels")) != len(items):
        raise EvidenceError(f"There are {len(items)} sequence(s), but labels for {len(labels)}.")
    if _are_alike(items) and (labels is None or all(map(_fit_the_steps, labels, items))):
        import pandas as pd

        states = None if labels is None else list(chain.from_iterable(map(listed, labels)))
        table = _read_table(pd.concat(items), reads, (), states, kept, starts_of(list(map(len, items))), many)
        table.keys = keys
        return table
    return Panel(items if labels is None else list(map(Observed, items, labels)), keys)


def _with_titles(items: Sequence[Any], loaded: LongTable, reads: StepColumns, many: bool) -> LongTable | None:
    """Bare numbers from a file, as they now are, under the titles of their columns. None for other sequences."""
    import pandas as pd

    pieces, titles = list(map(observations_in, items)), list(loaded.table.columns)
    are_numbers = all(dtype.kind == "f" for dtype in loaded.table.dtypes) and all(type(each) is str for each in titles)
    if not are_numbers or is_pandas(pieces[0]) or list(map(len, pieces)) != np.diff(loaded.starts).tolist():
        return None
    states = None if loaded.states is None else [each.states for each in items]
    rows = np.concatenate(pieces) if type(pieces[0]) is np.ndarray else list(chain.from_iterable(pieces))
    table = _read_table(pd.DataFrame(rows, columns=titles), reads, (), states, titles, loaded.starts, many)
    table.keys, table.labels = loaded.keys, loaded.labels
    return table


def one_sequence(table: "pd.Series | pd.DataFrame", reads: StepColumns) -> "tuple[Any, pd.Index | None]":
    """The observations of a table that must hold one sequence, and its steps' labels, unless they count from 0."""
    if table.ndim == 1 and not reads.by_name and _is_numbered(table.index):
        return table, None
    read = _read_table(table, reads)
    if len(read) > 1:
        raise EvidenceError(
            f"The table holds several sequences ({len(read):,}), not one. Use infer_many or most_probable_many,"
            " or take one with .loc[...]. If the rows are one sequence, number them with .reset_index(drop=True)."
        )
    return read.table, read.labels_of(0)


def _read_table(
    table: Any,
    reads: StepColumns,
    by: Sequence[Name] = (),
    labels: Any = None,
    kept: Collection[Name] = (),
    starts: Ints | None = None,
    marks: bool = False,
) -> LongTable:
    """An index of two levels is (unit, step), unless `by` says what the units are."""

    from bridge.inputs.long_tables import Uses, arranged, cells_of, units_in

    count, index = len(listed(table.index)), table.index
    if table.ndim == 1 and reads.by_name:
        table = table.to_frame()
    columns = {} if table.ndim == 1 else {at: cells_of(column) for at, (_, column) in enumerate(table.items())}
    levels = {-1 - k: index.get_level_values(k) for k in range(index.nlevels)}
    places, titles = [*columns, *levels], Names([*(each.name for each in columns.values()), *index.names])

    def taken(name: Name) -> "pd.Index":
        place = places[titles.position(name, "column or level")]
        if place not in columns and place not in levels:
            raise EvidenceError(f"The column {name!r} is named twice, but a column has only one use.")
        return (columns if place in columns else levels).pop(place)

    units = list(map(taken, by)) if by else [levels.pop(-1 - k) for k in units_in(index)]
    states = taken(labels) if isinstance(labels, str) else None if labels is None else listed(labels, "labels")
    uses = Uses(
        chosen=list(columns) if reads.features is not None else (),
        kept=[at for at in columns if Names(list(kept)).find(columns[at].name) is not None],
        units=units,
        steps=() if _is_numbered(index) else list(levels.values()),
        starts=starts,
        marks=marks,
    )
    try:
        if reads.features is None:
            refuse_totals(table if table.ndim == 2 else table.to_frame(), reads.symbols)
        observed, rows, starts, keys, steps, faults = arranged(columns if table.ndim == 2 else None, count, reads, uses)
    except CellError as error:
        raise RowError(f"In {place_of(index, error.row or 0)}: {error}", error.row) from None
    if table.ndim == 2 and observed != list(range(table.shape[1])):
        table = table.iloc[:, observed]
    table = (table if keys is None else table.take(rows)).reset_index(drop=True)
    states = None if states is None else _by_row(states, rows, starts)
    read = LongTable(table, starts, None if keys is None else keys.tolist(), steps, states)
    read.faults = faults
    return read


def _is_numbered(index: "pd.Index") -> bool:
    """Whether this is the index that pandas gives by default."""
    return index.name is None and (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)


def _by_row(states: Listed, rows: Ints, starts: Ints) -> Listed:
    """From a state for each row as it was given, or from the states of each sequence."""
    if is_nested(states[0]):
        if [len(listed(each, "labels")) for each in states] != np.diff(starts).tolist():
            raise EvidenceError(f"Give labels for each of the {len(starts) - 1} sequence(s), with one for each step.")
        return np.fromiter(chain.from_iterable(states), object)
    if len(states) != len(rows):
        raise EvidenceError(
            f"There are {len(rows)} observations but {len(states)} states. Write None for an unknown state."
        )
    return np.fromiter(states.tolist() if hasattr(states, "tolist") else states, object)[rows]


def _are_alike(items: list[Any]) -> bool:
    """Whether these are pandas tables that can be laid end to end, and so be read in one pass."""
    if not all(map(is_pandas, items)) or not all(len(each) and each.index.nlevels == 1 for each in items):
        return False
    shapes = {(each.ndim == 2 and tuple(each.columns), each.index.dtype, each.index.name) for each in items}
    return len(shapes) == 1


def _fit_the_steps(states: Any, sequence: Any) -> bool:
    return hasattr(states, "__len__") and not isinstance(states, Mapping | str) and len(states) == len(sequence)


def _is_one_log(data: Mapping[Any, Any], reads: StepColumns) -> bool:
    """Whether a mapping is {variable: column}."""
    return reads.by_name and any(Names(reads.names).find(key) is not None for key in data)


def _is_single(data: Any, reads: StepColumns) -> bool:
    """Whether the data is one sequence rather than a list of them."""
    if isinstance(data, Observed | Mapping) or data is None:
        return True
    if not isinstance(data, Sequence) and not hasattr(data, "__array__"):
        return False
    rows, width = listed(data, "sequences", "sequence"), len(reads.symbols) or 1
    first: Any = next((row for row in rows if not is_missing(row)), None)
    if isinstance(first, Observed) or is_pandas(first):
        return False
    if reads.features is not None:
        return not is_nested(first) or isinstance(first, Mapping)
    if reads.by_name:
        return not is_nested(first) or (isinstance(first, Mapping) and not any(map(np.ndim, first.values())))
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        if not reads.symbols and rows.shape[1] > 1 and any(isinstance(entry, Real) for entry in rows[0]):
            raise EvidenceError(
                "A table of numbers may be one sequence of vectors or many of numbers. "
                "Pass [data] for the first, or list(data) for the second."
            )
        return rows.shape[1] == 1 or width > 1
    if not is_nested(first):
        return True
    if not reads.symbols or not hasattr(first, "__len__") or len(first) != width or any(map(is_nested, first)):
        return False
    return width > 1 or all(not is_nested(row) or len(row) == 1 for row in rows)


def _may_be_rows(data: object) -> bool:
    """Whether a list of sequences looks like a table that has been through `tolist`."""
    if not isinstance(data, list | tuple) or not {list, tuple, type(None)}.issuperset(map(type, data)):
        return False
    lengths = {len(row) for row in data if row is not None}
    if len(lengths) != 1 or not 0 < (length := lengths.pop()) < min(MIN_PLAIN_LENGTH, len(data)):
        return False
    entries = (entry for row in data for entry in row or () if not is_missing(entry))
    return any(isinstance(entry, Real) or (length == 1 and isinstance(entry, str)) for entry in entries)


def is_pandas(sequence: object) -> "TypeGuard[pd.Series | pd.DataFrame]":
    """Whether this is a Series or a DataFrame. The test does not import pandas."""
    pandas = sys.modules.get("pandas") if type(sequence) is not list else None
    return pandas is not None and isinstance(sequence, (pandas.Series, pandas.DataFrame))


def is_nested(entry: object) -> bool:
    """Whether an entry of a sequence is a list or array of its own."""
    return isinstance(entry, Iterable) and not isinstance(entry, str | bytes)


def listed(sequence: object, what: str = "observations", item: str = "step") -> Listed:
    """Check that this is a sequence, and not empty."""
    if type(sequence) is not list and type(sequence) is not np.ndarray:
        if hasattr(sequence, "ngroups"):
            raise EvidenceError(
                "Give the table and by=, or the groups of a groupby as a list: [part for _, part in it]."
            )
        if isinstance(sequence, np.ma.MaskedArray):
            sequence = sequence.tolist()
        elif hasattr(sequence, "__array__"):
            sequence = np.asarray(sequence)
        elif isinstance(sequence, Iterable) and not isinstance(sequence, str | bytes | Mapping | set | frozenset):
            sequence = list(sequence)
    if type(sequence) is not list and not (type(sequence) is np.ndarray and sequence.ndim):
        given = "" if sequence is None else f", not {sequence!r:.60}"
        raise EvidenceError(f"Give the {what} as a list with an entry for each {item}{given}.")
    if not len(sequence):
        raise EvidenceError(f"The list of {what} is empty. Give at least one {item}.")
    return sequence
