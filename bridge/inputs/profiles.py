"""What a column holds where no model says so: numbers, words, dates or nothing. All of its rows have a say.

Text is read as it would be in a file, so a DataFrame, its CSV and its workbook have the same profiles.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints, as_written
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, listing, spelling
from bridge.inputs.cells import (
    BLANK_MARKS,
    GIVE_DECIMAL,
    Cells,
    Notation,
    distinct,
    looks_numeric,
    marks_a_blank,
    numbers_in,
    place_of,
    read_numbers,
    refuse_totals,
    tidied,
)
from bridge.inputs.dates import holds_dates

if TYPE_CHECKING:
    import pandas as pd

#: So few different whole numbers may well be the names of categories.
FEW_VALUES = 10

#: More categories than this make tables that no data set fills.
MOST_STATES = 1000

#: More different words than this may be a text, in which `The` and `the` are both meant.
MOST_CATEGORIES = 60

_ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$|^Unnamed: \d+$")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s*(%|[^\W\d]{1,5}|°\w?)")
_SPREADSHEET_ERRORS = frozenset(["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])


@dataclass(frozen=True, eq=False)
class Profile:
    """`rows` has a float or NaN for each row of numbers. For words and dates it has a position in `names`, or -1.

    A column of the type "category" `is_declared`. `slip` names a cell that cannot be read, and `doubt` says why
    the column could be either numbers or words.
    """

    name: Any
    kind: Literal["numbers", "words", "dates", "blank"]
    rows: NDArray[Any]
    names: Sequence[Any] = ()
    is_declared: bool = False
    slip: str | None = None
    doubt: str | None = None
    notes: Sequence[str] = ()

    @property
    def cells(self) -> NDArray[Any]:
        """Each row's number or NaN, or else its word or None."""
        return np.array([*self.names, None], object).take(self.rows) if self.names else self.rows

    @cached_property
    def values(self) -> Any:
        """The different numbers as an array, or the different words as a list; in order."""
        return list(self.names) or np.unique(self.rows[~np.isnan(self.rows)])

    @cached_property
    def codes(self) -> Ints:
        """The position of each row's value among the `values`, or -1 for a blank."""
        return self.rows if self.names else np.where(np.isnan(self.rows), -1, np.searchsorted(self.values, self.rows))

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each of the `values`."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def is_whole(self) -> bool:
        return self.kind == "numbers" and not (self.cells > np.floor(self.cells)).any()

    @cached_property
    def is_id(self) -> bool:
        """Whether the values recur too seldom to say anything about a new row, as with ids and free text."""
        if self.is_declared or not (self.kind == "words" or self.is_whole):
            return False
        once, rows = int(np.count_nonzero(self.counts == 1)), int(self.counts.sum())
        if self.kind == "words":
            return len(self.values) > MOST_STATES or once == rows >= 6 or (once >= 20 and once > rows / 10)
        # Measured whole numbers that lie this close together would have about so many pairs of equal ones.
        ties = rows**2 / (2 * (self.values[-1] - self.values[0] + 1))
        return once == rows > 2 and bool(ties >= 10 or _ID_NAME.search(str(self.name)))

    @property
    def fault(self) -> str | None:
        """Why a model cannot be fitted to this column."""
        called = called_so(self.name)
        if self.slip or self.doubt:
            return self.slip or self.doubt
        if self.kind == "blank":
            return f"The {called} is blank in every row."
        if self.kind == "dates":
            return f"The {called} holds dates or times."
        if self.is_id and self.kind == "numbers":
            return f"The {called} looks like an id: it has a different whole number in every row."
        if self.is_id:
            sizes = f"{len(self.values):,} different values in {self.counts.sum():,} rows"
            return f"The {called} looks like an id or free text: it has {sizes}."
        return None


def called_so(name: object) -> str:
    return "sequence" if name is None else f"column {name!r}"


def as_categories(name: object) -> str:
    """The code that makes a column keep its cells as they are."""
    return "pandas.Categorical(data)" if name is None else f"frame.astype({{{name!r}: 'category'}})"


def advice_to_drop(names: Sequence[object], width: int) -> str:
    """For these among the `width` columns of a table."""
    if len(names) >= width:
        return "A model needs columns of measurements, or of values that recur."
    return f"Use frame.drop(columns={list(names)}) to leave {'them' if len(names) > 1 else 'it'} out."


def refuse_faults(columns: Iterable[Profile], width: int | None = None) -> None:
    """One error for all the columns that cannot be used. Give the table's `width` if these are only some of it."""
    columns = list(columns)
    faulty = [column for column in columns if column.fault]
    names = [column.name for column in faulty]
    advice = [] if None in names else [advice_to_drop(names, width or len(columns))]
    for column in (each for each in faulty if 0 < len(each.values) <= min(MOST_STATES, each.counts.sum() / 2)):
        values = "the values" if column.name is None else f"the values of {column.name!r}"
        advice.append(f"If {values} really are the names of states, use {as_categories(column.name)} to keep them.")
    if faulty:
        raise EvidenceError(" ".join([*(str(column.fault) for column in faulty), *advice]))


def profiles(frame: "pd.DataFrame", notation: Notation | None = None) -> list[Profile]:
    refuse_totals(frame)
    notation = notation or Notation(frame=frame)
    return [profile(column, name, notation) for name, column in frame.items()]


def profile(cells: Any, name: object = None, notation: Notation | None = None) -> Profile:
    """Of a Series, an array or a list."""
    if (
        type(cells) is np.ndarray
        and cells.dtype.kind in "iuf"
        and (found := _of_numbers(as_written(cells), name, cells))
    ):
        return found
    import pandas as pd

    column = cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=getattr(cells, "dtype", object))
    if column.dtype == object and pd.api.types.infer_dtype(column) == "floating":
        column = pd.to_numeric(column)
    if column.dtype.kind in "iuf" and (found := _of_numbers(numbers_in(column), name, column)):
        return found
    if column.dtype == "category" and len(column.cat.categories):
        states = [_declared(category) for category in column.cat.categories]
        return _named(name, "words", column.cat.codes.to_numpy(), states, states, is_declared=True)
    if column.dtype.kind in "mM":
        codes, dates = column.factorize(sort=True)
        return _named(name, "dates", codes, dates.tolist(), dates.tolist())
    return profile_of_cells(*distinct(column.rename(name)), column.index, name, notation or Notation())


def _of_numbers(numbers: Floats, name: object, given: Any) -> Profile | None:
    """None if one is infinite, or is an integer that a float cannot hold."""
    if (abs(numbers) >= (2**53 if given.dtype.kind in "iu" else np.inf)).any():
        return None
    return Profile(name, "blank" if np.isnan(numbers).all() else "numbers", numbers)


def _named(name: object, kind: Any, codes: Ints, meanings: list[Any], order: Iterable[Any], **more: Any) -> Profile:
    """Row i means `meanings[codes[i]]`, where None is a blank. `order` lists those meanings."""
    positions = {each: at for at, each in enumerate(each for each in dict.fromkeys(order) if each is not None)}
    if not positions:
        return Profile(name, "blank", np.full(len(codes), np.nan))
    rows = np.array([*(positions.get(each, -1) for each in meanings), -1]).take(codes)
    return Profile(name, kind, rows, list(positions), **more)


def _declared(category: object) -> Name | None:
    text = spelling(category)
    if not isinstance(category, str) and text.removeprefix("-").isdecimal():
        return int(text)
    return text if text.strip() else None


def profile_of_cells(codes: Ints, cells: Cells, labels: "pd.Index", name: object, notation: Notation) -> Profile:
    """Row i holds `cells[codes[i]]`, or nothing where the code is -1."""
    values, wrong = read_numbers(cells, notation)
    counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    words = [at for at in wrong if not _is_number(cells[at])]
    numeric = np.append(np.flatnonzero(~np.isnan(values)), sorted(wrong.keys() - set(words))).astype(np.int64)
    if not _are_numbers(values[numeric], counts[numeric], counts[words]) or _are_codes(cells[numeric], values[numeric]):
        return _of_words(codes, cells, counts, labels, name)
    found = Profile(name, "numbers", np.append(values, np.nan)[codes])
    for at, reason in sorted(wrong.items(), key=lambda each: GIVE_DECIMAL not in each[1]):
        place = place_of(labels, int(np.argmax(codes == at)))
        advice = ". Correct such cells, or make them blank if they are missing" if at in words else ""
        slip = f"The {called_so(name)} holds numbers, but {spelling(cells[at])!r:.60} in {place} {reason}{advice}."
        return replace(found, slip=slip)
    return replace(found, doubt=_doubt_of_codes(cells[numeric], values[numeric], name, notation))


def _is_number(cell: object) -> bool:
    """Even if it is infinite, or has the wrong decimal mark."""
    return looks_numeric(cell) if isinstance(cell, str) else isinstance(cell, float)


def _are_numbers(values: Floats, counts: Ints, word_counts: Ints) -> bool:
    """Whether any words beside these values are slips. Beside a few whole numbers that recur, "4+" is a category."""
    if counts.sum() > word_counts.sum() and (not len(word_counts) or (values > np.floor(values)).any()):
        return True
    return len(values) > len(word_counts) and (len(values) > FEW_VALUES or counts.sum() < 2 * len(values))


def _padded(cells: Cells) -> list[str]:
    """Whole numbers with a zero in front."""
    return re.findall(r"(?m)^ *(0\d+) *$", "\n".join(cell for cell in cells if isinstance(cell, str)))


def _are_codes(cells: Cells, values: Floats) -> bool:
    """Whole numbers too long for a float to tell apart, or a few of which some have a zero in front."""
    if (values > np.floor(values)).any():
        return False
    long = cells[abs(values) >= 2**53]
    return any(str(cell).strip(" -").isdecimal() for cell in long) or (len(cells) <= FEW_VALUES and any(_padded(cells)))


def _doubt_of_codes(cells: Cells, values: Floats, name: object, notation: Notation) -> str | None:
    """Reading codes as numbers would merge 1.1 with 1.10, and would put postal codes in an order."""
    is_whole = not (values > np.floor(values)).any()
    padded = set(_padded(cells) if is_whole else [])
    either = "which may be numbers or codes. If they are numbers,"
    if long := sorted(text for text in padded if len(text) > 2):
        return f"The {called_so(name)} holds cells such as {long[0]!r}, {either} remove the zeros in front."
    first: dict[float, object] = {}
    is_doubtful = padded or (not is_whole and not notation.decimal and len(cells) <= MOST_STATES)
    for cell, value in zip(cells, values.tolist(), strict=True) if is_doubtful else ():
        pair = sorted({tidied(first.setdefault(value, cell)), tidied(cell)})
        if len(pair) > 1 and (pair[0] in padded or value % 1) and isinstance(cell, str):
            return f"The {called_so(name)} holds both {pair[0]!r} and {pair[1]!r}, {either} spell them alike."
    return None


def _of_words(codes: Ints, cells: Cells, counts: Ints, labels: "pd.Index", name: object) -> Profile:
    import pandas as pd

    texts = list(map(tidied, cells))
    words = sorted(set(texts) - BLANK_MARKS)
    filled = np.flatnonzero([not marks_a_blank(text, among_numbers=True) for text in texts])
    spread = filled[np.argsort(np.array(texts, object)[filled])][:: 1 + len(filled) // MOST_STATES]
    if re.search(r"\d", "".join(words)) and holds_dates(pd.Index(cells[spread], dtype=object, tupleize_cols=False)):
        dates = np.full(len(cells), None)
        dates[filled] = cells[filled]
        return _named(name, "dates", codes, dates.tolist(), dates)
    marks, kept = BLANK_MARKS - {""}, _marks_that_are_words(words)
    notes = []
    if blanked := sorted(marks.intersection(texts) - kept):
        count = sum(int(rows) for text, rows in zip(texts, counts, strict=True) if text in blanked)
        notes.append(
            f"In the {called_so(name)}, {count:,} cell(s) with {listing(blanked)} are read as blanks. If that is the "
            f"name of a state, use {as_categories(name)} to keep it."
        )
    if "NA" in kept and "NA" in texts:
        notes.append(f"In the {called_so(name)}, 'NA' is read as a code like the others. If it is missing, blank it.")
    if len(words) <= MOST_CATEGORIES and (usual := _usual_spellings(texts, counts)):
        texts, pairs = [usual.get(text, text) for text in texts], [f"{a!r} as {b!r}" for a, b in sorted(usual.items())]
        notes.append(
            f"In the {called_so(name)}, letter case is passed over, to read {', '.join(pairs)}. If it matters, use "
            f"{as_categories(name)} to keep it."
        )
    notes.extend(note_on_twins(sorted(set(texts) - BLANK_MARKS), name))
    found = _named(name, "words", codes, texts, sorted(set(texts) - {"", *blanked}), notes=notes)
    return replace(found, slip=_error_among(found, labels), doubt=_doubt_of_units(words, name))


def _marks_that_are_words(words: Sequence[str]) -> set[str]:
    """A sign is a word among other signs, as in the ratings *, ** and ***. So is NA among codes such as EU and APAC."""
    kept = {"?", "*"} if any(re.fullmatch(r"[*?!.,;:]+", word) for word in words) else set()
    are_codes = all(re.fullmatch("[A-Z]{2,5}", word) for word in words) and "NO" not in words
    return kept | {"NA"} if are_codes and any(len(word) == 2 for word in words) else kept


def _usual_spellings(texts: Sequence[str], counts: Ints) -> dict[str, str]:
    """rain, Rain and RAIN take the commonest of those spellings. Case matters in codes such as Aa or AAbb."""
    spellings: dict[str, Counter[str]] = {}
    for text, count in zip(texts, counts.tolist(), strict=True):
        if len(text) > 2 and text not in BLANK_MARKS and not re.fullmatch(r"(?i)(?:(\w)\1)+", text):
            spellings.setdefault(text.casefold(), Counter())[text] += count
    usual: dict[str, str] = {}
    for seen in spellings.values():
        if all(text in (text.lower(), text.upper(), text.capitalize(), text.title()) for text in seen):
            commonest = max(seen, key=lambda text: (seen[text], text))
            usual |= {text: commonest for text in seen if text != commonest}
    return usual


def note_on_twins(words: Sequence[str], name: object) -> Iterable[str]:
    """A note on words that look alike and were kept apart. Single letters need none."""
    spellings: dict[str, list[str]] = {}
    for word in words if len(words) <= 3 * MOST_CATEGORIES else ():
        spellings.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip(".") or word, []).append(word)
    if twins := [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1 and len(each[0]) > 1]:
        yield (
            f"In the {called_so(name)}, {'; '.join(twins[:3])} differ only in letter case, width or a full stop, "
            "and are read as different names. If they are one, spell them alike."
        )


def _error_among(column: Profile, labels: "pd.Index") -> str | None:
    words, name = column.names, column.name
    for error in sorted(_SPREADSHEET_ERRORS.intersection(words)):
        place = place_of(labels, int(np.argmax(column.cells == error)))
        return f"The {called_so(name)} holds the error {error} in {place}. Correct such cells, or make them blank."
    return None


def _doubt_of_units(words: Sequence[str], name: object) -> str | None:
    units = Counter(match[1] for match in map(_WITH_UNIT.fullmatch, words) if match)
    for unit, count in units.most_common(1):
        if count > max(FEW_VALUES, len(words) / 2):
            return f"The {called_so(name)} holds numbers with the unit {unit!r}. Remove the unit from its cells."
    return None
