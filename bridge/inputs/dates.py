"""Dates and times, however they are written. Every row of a column has a say, and nothing is guessed.

A cell's *shape* is its text with each digit made a 0. A column has few shapes. Each gets a `strptime` format, and
pandas does the parsing. Where day, month and year could stand in several orders, a column has several *readings*.
"""

import datetime
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.inputs.cells import BLANK_MARKS
from bridge.inputs.notices import CellError, RowError

if TYPE_CHECKING:
    import pandas as pd

_ZEROS = str.maketrans("123456789", "000000000")
_DAYS = "mon|tue|wed|thu|fri|sat|sun"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"

#: What each sign of a layout matches in a shape. A letter is a directive of `strptime`, but for q, the quarter.
_SIGNS = {
    **{sign: f"(?P<{sign}>00?)" for sign in "dm"},
    **{sign: f"(?P<{sign}>00)" for sign in "yV"},
    **{sign: f"(?P<{sign}>0000)" for sign in "YG"},
    "b": rf"(?:(?P<B>{_MONTHS})|(?P<b>{'|'.join(month[:3] for month in _MONTHS.split('|'))})\.?)",
    "q": "q(?P<q>0)",
    "w": "w",
    "-": "[-/.年月]",
    "/": "[-/m]",
    " ": r"(?:st|nd|rd|th)?[-/., ]{0,2}",
}
_PLAIN = ("Y-m-d", "Y/m", "m/Y", "d b Y", "b d Y", "Y b d", "b Y", "Y b", "Y q", "q Y", "G wV", "d b y", "b y")
_ORDERS = (("d-m-Y", "d-m-y"), ("m-d-Y", "m-d-y"), ("y-m-d",))
_WEEKDAY = rf"(?:(?:{_DAYS})[a-z]*,? )?"
_TIME = (
    r"(?P<H>00?):(?P<M>00)(?::(?P<S>00)(?:[.,](?P<f>0{1,9}))?)?(?: ?(?P<p>[ap]m))?"
    r"(?: ?(?P<zone>utc|gmt)?(?P<z>z|[-+]00:?00)?| [a-z]{1,3}t)"
)
_GIVE_FORMAT = "Say how dates are written with date_format="


class Reading(NamedTuple):
    """`dates` has NaT for a blank, and at the positions `unread`. `formats` are those that the text was parsed with."""

    dates: "pd.Index"
    unread: NDArray[np.intp]
    formats: tuple[str, ...] = ()


def is_date(text: str) -> bool:
    """Whether a text has the shape of a date or a time."""
    return _format(_tidied(text).translate(_ZEROS), _ORDERS[0]) is not None


def holds_dates(cells: "pd.Series | pd.Index") -> bool:
    """Whether most filled cells, of a thousand spread over the whole column, are dates or times.

    Most, so that a slip among dates is refused and does not turn them into words.
    """
    filled = cells.dropna()
    spread = filled.take(np.arange(0, len(filled), 1 + len(filled) // 1000))
    return any(reading.dates.notna().sum() >= max(len(reading.unread), 1) for reading in readings(spread))


def names_days(cells: "pd.Index") -> bool:
    """Whether all filled cells name weekdays or months."""
    starts = "|".join([_DAYS, *(month[:3] for month in _MONTHS.split("|"))])
    return bool(cells.dropna().unique().astype(str).str.match(starts, case=False).all())


def places_in_cycle(cells: "pd.Index") -> "NDArray[np.float64] | None":
    """From 0, for the names of months, weekdays or quarters, with NaN for a blank. None for other cells."""
    starts = cells.astype(str).str.strip().str.casefold().str[:3]
    for cycle in ([month[:3] for month in _MONTHS.split("|")], _DAYS.split("|"), ["q1", "q2", "q3", "q4"]):
        if (starts.isin(cycle) | cells.isna()).all():
            return starts.map({name: place for place, name in enumerate(cycle)}).to_numpy(np.float64)
    return None


def as_dates(cells: "pd.Series | pd.Index", date_format: str | None = None, in_file: bool = True) -> "pd.Index":
    """The one reading that fits every cell, with NaT for a blank. Times of day are lengths of time since midnight."""

    def advice(formats: list[str]) -> str:
        if in_file:
            return f"{_GIVE_FORMAT}: {' or '.join(formats)}."
        column, others = f"frame[{cells.name!r}]", "".join(f", or with format={each!r}" for each in formats[1:])
        return f"Convert them first: {column} = pandas.to_datetime({column}, format={formats[0]!r}){others}."

    found = readings(cells, date_format)
    fitting = [reading for reading in found if not len(reading.unread)]
    if not fitting:
        row = int(min(found, key=lambda reading: len(reading.unread)).unread[0]) if found else 0
        cell = np.asarray(cells, object)[row]
        hint = f" {_GIVE_FORMAT} if they are all written so." * in_file
        raise CellError(f"{str(cell)!r:.60} is not a date like the others. Correct it, or remove its row.{hint}", row)
    formats = [each for reading in fitting for each in reading.formats[:1]]
    if not date_format and any("%y" in each for reading in fitting for each in reading.formats):
        raise RowError(f"The years of these dates have only two digits. {advice(formats)}")
    if not fitting[0].dates.equals(fitting[-1].dates):
        raise RowError(
            f"In dates such as {np.asarray(cells.dropna(), object)[0]!r}, the day and the month could be either way "
            f"round. {advice(formats)}"
        )
    return fitting[0].dates


def readings(cells: "pd.Series | pd.Index", date_format: str | None = None) -> list[Reading]:
    """Each way to read the cells as dates or times; none if no cell looks like one. A typed date keeps its value."""
    import pandas as pd

    labels = pd.Index(cells, tupleize_cols=False)
    if labels.dtype == "category":
        labels = labels.astype(object)
    labels = labels.infer_objects() if labels.dtype == object else labels
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return [Reading(labels, np.zeros(0, np.intp))]
    if not len(labels) or (labels.dtype.kind != "O" and not date_format):
        return []
    values = labels.to_numpy(object)
    is_text = pd.api.types.infer_dtype(values, skipna=False) == "string"
    texts = values if is_text else np.array(list(map(_text, values)), object)
    codes, shapes = _shapes(texts)
    if any(shape != _tidied(shape) for shape in shapes):
        texts = np.array(list(map(_tidied, texts)), object)
        codes, shapes = _shapes(texts)
    choices = [tuple(_format(shape, order) for shape in shapes) for order in _ORDERS]
    if date_format:
        typed = np.array([isinstance(cell, datetime.date | datetime.time) for cell in values])
        codes, choices = np.where(typed, codes, len(shapes)), [(*choices[0], date_format)]
    found = [_reading(texts, codes, formats) for formats in dict.fromkeys(choices) if any(formats)]
    return [reading._replace(dates=reading.dates.rename(labels.name)) for reading in found]


def _text(cell: Any) -> str:
    import pandas as pd

    if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and np.isnan(cell)):
        return ""
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _tidied(text: str) -> str:
    """With single spaces, and with the two spellings put right that `strptime` does not know."""
    return re.sub(r"(?i)(?<=\bsep)t\b", "", re.sub(r"(:[\d.]+ ?[-+]\d\d)$", r"\1:00", " ".join(text.split())))


def _shapes(texts: NDArray[np.object_]) -> tuple[NDArray[np.intp], list[str]]:
    """The shapes that occur, and the position among them of each text's."""
    import pandas as pd

    first = texts[0].translate(_ZEROS)
    if "\n".join(texts.tolist()).translate(_ZEROS) == "\n".join([first] * len(texts)):
        return np.zeros(len(texts), np.intp), [first]
    codes, shapes = pd.factorize(np.array([text.translate(_ZEROS) for text in texts], object))
    return codes, shapes.tolist()


@lru_cache(maxsize=1024)
def _format(shape: str, order: tuple[str, ...]) -> str | None:
    """The shape with a directive in place of each field. Whatever else it holds stays, to be matched as it is."""
    if "0" not in shape or len(shape) > 60:
        return None
    days = ("".join(map(_SIGNS.__getitem__, layout)) for layout in (*order, *_PLAIN))
    patterns = (_TIME, *(f"{_WEEKDAY}{day}日?(?:(?:t|,? ){_TIME})?" for day in days))
    match = next(filter(None, (re.fullmatch(pattern, shape, re.IGNORECASE) for pattern in patterns)), None)
    if match is None:
        return None
    fields = {sign: f"%{sign}" for sign, part in match.groupdict().items() if part and sign != "zone"}
    fields |= {"H": "%I"} if "p" in fields else {}
    for sign in sorted(fields, key=match.start, reverse=True):
        shape = shape[: match.start(sign)] + fields[sign] + shape[match.end(sign) :]
    return shape


def _reading(texts: NDArray[np.object_], codes: NDArray[np.intp], formats: tuple[str | None, ...]) -> Reading:
    """`formats[code]` reads each text. Only cells of the commonest kind count: with or without a day, and a zone."""
    import pandas as pd

    counts = np.bincount(codes, minlength=len(formats))
    used = list(dict.fromkeys(each for code in np.argsort(-counts) if counts[code] and (each := formats[code])))
    parts = [pd.Series([], dtype="datetime64[s, UTC]")]
    has_day, has_zone = _kind(used[0]) if used else (True, False)
    for each in (each for each in used if _kind(each) == (has_day, has_zone)):
        rows = np.flatnonzero(np.array([each == other for other in formats])[codes])
        parts.append(pd.Series(_parsed(texts[rows], each), rows))
    dates = pd.DatetimeIndex(pd.concat(parts[1:] or parts).reindex(range(len(texts))))
    unread = np.flatnonzero(dates.isna())
    unread = unread[[text not in BLANK_MARKS for text in texts[unread]]]
    if not has_day:
        return Reading(dates - pd.Timestamp("1900-01-01", tz="UTC"), unread, tuple(used))
    return Reading(_in_own_zone(dates, texts) if has_zone else dates.tz_convert(None), unread, tuple(used))


def _kind(date_format: str) -> tuple[bool, bool]:
    return bool(re.search("%[YyGdjcx]", date_format)), bool(re.search("%z|(?i:utc|gmt)", date_format))


def _parsed(texts: NDArray[np.object_], date_format: str) -> "pd.DatetimeIndex":
    """In UTC, since an offset may change within a column. A quarter or a week is read as its first day."""
    import pandas as pd

    if "%q" in date_format:
        months = _parsed(texts, date_format.replace("%q", "%m"))
        firsts = pd.DataFrame({"year": months.year, "month": 3 * months.month - 2, "day": 1})
        return pd.DatetimeIndex(pd.to_datetime(firsts, errors="coerce", utc=True))
    if "%V" in date_format and not re.search("%[uwaA]", date_format):
        texts, date_format = texts + " 1", date_format + " %u"
    try:
        return pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise RowError(f"The dates cannot be read as {date_format} ({error}).") from None


def _in_own_zone(dates: "pd.DatetimeIndex", texts: NDArray[np.object_]) -> "pd.DatetimeIndex":
    """An offset that all rows share is kept. Where it changes, daily stamps keep their local time; others get UTC."""
    import pandas as pd

    codes, written = pd.Series(texts).str.extract(r"([-+][01]\d:?[0-5]\d)$")[0].fillna("Z").factorize()
    offsets = pd.to_timedelta([datetime.datetime.strptime(each, "%z").utcoffset() for each in written]).take(codes)
    if len(shared := offsets[dates.notna()].unique()) == 1:
        return dates.tz_convert(datetime.timezone(shared[0].to_pytimedelta()))
    local = dates.tz_convert(None) + offsets
    return local if (local - local.normalize()).nunique() == 1 else dates
