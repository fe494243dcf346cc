"""Choosing an emission family for each column of the data, when `fit` is given only a number of states."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.labelled import are_names, in_columns
from bridge.core.names import Name, Names, listing
from bridge.emissions import FAMILIES, Categorical, Emissions, Gaussian, Mixed
from bridge.emissions.categorical import distinct
from bridge.emissions.mixed import cells_of
from bridge.inputs.cells import BLANK_MARKS, is_blank
from bridge.inputs.profiles import MOST_CATEGORIES, Profile, profile, refuse_faults
from bridge.models.hmm import joined
from bridge.models.sequences import is_nested, listed, naming_the_sequence

FULL_GAUSSIAN = "full-gaussian"

#: A bare list with no more different texts than this holds symbols, even if they are digits or none recurs.
FEW_SYMBOLS = 20

#: Gaussians would collapse onto a column of so few different whole numbers, such as a flag.
FEW_LEVELS = 5


class BlankEmissions(NamedTuple):
    """`columns` is empty if the data has no names for them. `notes` say how its cells were read."""

    family: Emissions
    columns: Sequence[Name]
    notes: Sequence[str]


def emissions_for(size: int, sequences: Sequence[object], kind: object) -> BlankEmissions:
    """Emissions of `size` equal states.

    Words are symbols. `kind` is the family of the other columns, or a mapping from columns to families.
    """
    titles = _titles(sequences)
    named = titles if are_names(titles) and len(set(titles)) == len(titles) else []
    cells = _columns(sequences, named)
    is_bare = not named and len(cells) == 1
    columns = {title: profile(column, None if is_bare else title) for title, column in cells.items()}
    if all(column.kind == "blank" for column in columns.values()):
        raise EvidenceError("Every observation is missing, so there is nothing to learn from.")
    if is_bare and (symbols := _bare_symbols(cells[0], columns[0], kind)):
        return BlankEmissions(_uniform(size, symbols), named, columns[0].notes)
    families = _families(columns, kind)
    notes = [note for column in columns.values() for note in column.notes]
    full = Names([FULL_GAUSSIAN]).find(kind) is not None
    if len(kinds := set(families.values())) == 1 and Categorical not in kinds:
        numbers = [column.cells for column in columns.values()]
        family = kinds.pop().blank(size, np.column_stack(numbers))
        return BlankEmissions(family.with_matrices() if full and isinstance(family, Gaussian) else family, named, notes)
    if full:
        raise OptionError('Full covariances need every column to be numbers. Use emissions="gaussian".')
    blanks = {
        title: _uniform(size, _symbols(cells[title], column))
        if families[title] is Categorical
        else families[title].blank(size, column.cells)
        for title, column in columns.items()
    }
    return BlankEmissions(Mixed(blanks) if len(blanks) > 1 else blanks.popitem()[1], named, notes)


def _titles(sequences: Sequence[object]) -> list[Name]:
    """The columns of a DataFrame, or the name that every Series has."""
    if hasattr(sequences[0], "columns"):
        return list(sequences[0].columns)
    name = getattr(sequences[0], "name", None)
    return [name] if isinstance(name, str) and all(getattr(each, "name", None) == name for each in sequences) else []


def _columns(sequences: Sequence[Any], titles: Sequence[Name]) -> dict[Name, Listed]:
    """The cells of each column, through all the sequences."""
    if len(sequences) == 1 and hasattr(table := sequences[0], "iloc") and len(table):
        cells = [table] if table.ndim == 1 else [column for _, column in table.items()]
    else:
        cells = _joined_columns(sequences, titles)
    if not len(cells):
        raise EvidenceError("The data has no columns.")
    return dict(zip(titles or range(len(cells)), cells, strict=True))


def _joined_columns(sequences: Sequence[object], titles: Sequence[Name]) -> Listed:
    def observations(sequence: object) -> Listed:
        return listed(in_columns(sequence, titles))

    with naming_the_sequence(sequences, observations):
        rows = joined(list(map(observations, sequences)))
    if isinstance(rows, np.ndarray) and (rows.ndim == 2 or rows.dtype != object):
        if rows.ndim > 2:
            raise EvidenceError(f"A sequence has a row for each step, but each step here has shape {rows.shape[1:]}.")
        return rows.reshape(len(rows), -1).T
    first: Any = next((row for row in rows if not is_blank(row)), None)
    return cells_of(rows, titles or range(len(first))).T if is_nested(first) else [rows]


def _bare_symbols(cells: Listed, column: Profile, kind: object) -> list[Name]:
    """The letters or words of a text stay as they were typed, so that a space or a digit can be a symbol."""
    is_text = not column.is_declared and isinstance(next(cell for cell in cells if not is_blank(cell)), str)
    if not is_text or (kind is not None and _chosen([0], [0], kind).get(0, Categorical) is not Categorical):
        return []
    if column.kind == "words" or (column.is_whole and len(column.values) <= FEW_SYMBOLS):
        if kind is None and len(column.values) > FEW_SYMBOLS and (column.counts.max() == 1 or column.doubt):
            refuse_faults([column])
        if column.kind == "words" and len(column.values) <= MOST_CATEGORIES:
            return distinct([*column.values, *(cell for cell in set(cells) if str(cell).isspace())], "symbol")
        return [each for each in distinct(cells, "symbol") if each not in BLANK_MARKS or each in column.names]
    return []


def _symbols(cells: Listed, column: Profile) -> list[Name]:
    """False and True are the symbols 0 and 1."""
    if column.kind != "words":
        is_plain = column.is_whole and not (column.slip or column.doubt)
        return distinct(column.values if is_plain else [cell for cell in cells if not is_blank(cell)], "symbol")
    truths = [str(word).casefold() for word in column.values]
    return distinct([word == "true" for word in truths] if {"false", "true"} >= {*truths} else column.values, "symbol")


def _families(columns: Mapping[Name, Profile], kind: object) -> dict[Name, type[Emissions]]:
    """A column whose family was asked for by name is taken for what that says, if its cells allow it."""
    others = [title for title, column in columns.items() if column.kind != "words"]
    chosen = _chosen(list(columns), others or list(columns), kind)
    vouched = chosen if isinstance(kind, Mapping) or len(columns) == 1 else {}

    def is_usable(title: Name, column: Profile) -> bool:
        if vouched.get(title) is Categorical:
            return column.kind != "blank"
        if column.kind == "numbers" and (title in vouched or not isinstance(title, str)):
            return not column.slip
        return len(columns) == 1 and column.kind == "words" and column.counts.max() > 1 and not column.doubt

    refuse_faults((column for title, column in columns.items() if not is_usable(title, column)), len(columns))
    for title, family in chosen.items():
        if family is not Categorical and (column := columns[title]).kind == "words":
            where = "The sequence" if column.name is None else f"The column {title!r}"
            raise EvidenceError(f"{where} holds words, such as {listing(column.values, 3)}, and not numbers.")
    _check_measurements([columns[title] for title in others if title not in chosen], len(columns))
    return {title: chosen.get(title, Gaussian if title in others else Categorical) for title in columns}


def _chosen(titles: Sequence[Name], unsettled: Sequence[Name], kind: object) -> dict[Name, type[Emissions]]:
    if isinstance(kind, Mapping):
        return {titles[Names(titles).position(title, "column")]: _family(each) for title, each in kind.items()}
    if kind is None:
        return {}
    return dict.fromkeys(unsettled, Gaussian if Names([FULL_GAUSSIAN]).find(kind) is not None else _family(kind))


def _family(kind: object) -> type[Emissions]:
    if isinstance(kind, type) and issubclass(kind, Emissions) and kind is not Mixed:
        return kind
    choices = {name.lower(): family for name, family in FAMILIES.items() if family is not Mixed}
    if (position := Names(list(choices)).find(kind)) is None:
        raise OptionError(
            f"`emissions` is {listing(choices)}, or a mapping from columns to those, or {FULL_GAUSSIAN!r}; "
            f"not {kind!r}."
        )
    return list(choices.values())[position]


def _check_measurements(numbers: Sequence[Profile], width: int) -> None:
    """Whole numbers are taken for measurements only beside fractions, and only if they take more than a few values."""
    whole = [column for column in numbers if column.is_whole]
    unclear = [column for column in whole if len(whole) == len(numbers) or len(column.values) <= FEW_LEVELS]
    doubt, kinds = "may be symbols, counts or measurements. Say which", '"categorical", "poisson" or "gaussian"'
    if unclear and width == 1:
        raise OptionError(f"The whole numbers {doubt}: emissions={kinds}.")
    if example := {each.name: "categorical" if len(each.values) <= FEW_LEVELS else "gaussian" for each in unclear}:
        raise OptionError(
            f"The whole numbers in {listing(example, width)} {doubt}, as in emissions={example}. A kind is {kinds}."
        )


def _uniform(size: int, symbols: Sequence[Name]) -> Categorical:
    return Categorical(symbols, np.full((size, len(symbols)), 1 / len(symbols)))
