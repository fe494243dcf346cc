"""A title, sentences and tables: how a value is described once, for the terminal, the notebook and the page."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import singledispatch
from itertools import islice
from typing import NamedTuple

#: Tables are cut to this many rows, unless all are asked for.
MOST_ROWS = 40

# Control codes, line separators, marks that reverse the direction of text, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Cell(NamedTuple):
    """`tone` is "number", "prose" (text that may wrap), "bar" (of length `share`), a verdict's status, or blank."""

    text: str
    tone: str = ""
    share: float = 0.0


class Table(NamedTuple):
    """`rows` may be a generator, so that a million steps cost nothing to show; `total` then says how many it has.

    A `brief` table is shown in this one's place unless all rows are asked for.
    """

    columns: Sequence[object]
    rows: Iterable[Sequence[object]]
    total: int | None = None
    caption: str = ""
    brief: "Table | None" = None

    def cut(self, most: int | None) -> tuple[list[list[Cell]], str]:
        """The first rows as cells, and a line that says how many more there are, if any."""
        every = self.rows if self.total is not None else list(self.rows)
        total = self.total if self.total is not None else sum(1 for _ in every)
        rows = [list(map(cell, row)) for row in islice(every, most)]
        left = total - len(rows)
        return rows, f"... and {counted(left, 'more row')}, {total:,} in all" if left else ""


class Doubt(NamedTuple):
    """A sentence that a reader must not miss."""

    text: str
    heading: str = "Warning"


class Sheet(NamedTuple):
    """Parts that are None or empty are left out."""

    title: str
    parts: Sequence[str | Doubt | Table | None] = ()


@singledispatch
def view(value: object) -> Sheet:
    """The sheet of a value. The files of `views/` register a function for each kind."""
    return Sheet(repr(value))


def literal(name: object) -> str:
    """A user's text, with what a screen would obey, rather than show, written as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def cell(value: object) -> Cell:
    """Floats are numbers; strings and integers are names; None is a blank."""
    if isinstance(value, Cell):
        return value._replace(text=literal(value.text))
    if isinstance(value, float):
        return number(f"{value:.6g}")
    if isinstance(value, datetime):
        return Cell(str(value).removesuffix(" 00:00:00"))
    return Cell("" if value is None else literal(value))


def number(text: str) -> Cell:
    return Cell(text, "number")


def prose(text: str) -> Cell:
    return Cell(text, "prose")


def bar(share: float) -> Cell:
    return Cell("", "bar", share)


def probability(value: float, decimals: int = 6) -> Cell:
    """A probability too small for the decimals is written with an exponent, so that only zero looks like zero."""
    return number(f"{value:.1e}" if 0 < value < 10 ** (1 - decimals) else f"{value:.{decimals}f}")


def small(value: float | None) -> Cell:
    """An error, to two significant digits."""
    if value is None:
        return number("")
    return number("0" if value == 0 else f"{value:.1e}" if value < 1e-4 else f"{value:#.2g}".rstrip("."))


def r_hat_text(value: float) -> str:
    return f"{value:.3f}" if value < 100 else "over 100"


def duration(seconds: float) -> Cell:
    return number(f"{seconds:.1f} s" if seconds >= 0.9995 else f"{max(seconds * 1000, 0.01):.3g} ms")


def log_text(value: float, digits: int = 9) -> str:
    """A log weight, without the rounding noise that would keep log 1 from reading as 0."""
    return f"{round(value, 11) + 0:.{digits}g}"


def from_log(log_value: float) -> str:
    """exp(log_value), to six digits, even where a float could not hold it."""
    if abs(log_value) < 700 or log_value == -math.inf:
        return f"{math.exp(log_value):.6g}"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    return f"{10**fraction:.4g}e{int(exponent):+d}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Iterable[object], most: int = 12, between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return between.join(map(str, listed[:most])) + more
