"""Names of variables and states, and how a typed name finds its position."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from bridge.core.errors import UnknownName

Name = str | int

MOST_LISTED = 2000


def spelling(typed: object) -> str:
    """A name as text. Whole floats count as integers, since a blank turns a column of integers into floats."""
    if isinstance(typed, float | np.floating) and float(typed).is_integer():
        return str(int(typed))
    return str(typed)


def is_missing(value: object) -> bool:
    """None, NaN, or the NA and NaT of pandas."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def listing(names: Iterable[object], most: int | None = None) -> str:
    """Names for a message: all of them, or the first few as examples. A list that no one could read is counted."""
    listed = names if isinstance(names, Collection) else list(names)
    if most is None and len(listed) > MOST_LISTED:
        return f"{len(listed):,} names, too many to list"
    more = f" and {len(listed) - most:,} more" if most and len(listed) > most else ""
    return ", ".join(map(repr, islice(listed, most))) + more


def glimpse(names: Iterable[object]) -> str:
    """The first few names, for a repr."""
    return listing(names, 8)


def _folded(text: str) -> str:
    """Without case, surrounding spaces, or the difference between an accented letter and a letter with an accent."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def as_number(typed: object) -> float | None:
    """The finite number that a value is, or spells. `float` would take a code such as 18_25 for one."""
    try:
        number = math.nan if "_" in (text := spelling(typed)) else float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _nearest_number(typed: object, names: Sequence[Name]) -> Name | None:
    """Where the names are numbers, the nearest to `typed` by value and not by spelling."""
    wanted = as_number(typed)
    if wanted is None:
        return None
    numbers = {number: name for name in names if (number := as_number(name)) is not None}
    return numbers[min(numbers, key=lambda number: abs(number - wanted))] if len(numbers) == len(names) > 2 else None


class Names(Sequence[Name]):
    """Distinct names in order.

    0 and "0" are the same name. So are names that differ only in case or surrounding spaces, unless that would
    match more than one.
    """

    def __init__(self, names: Sequence[Name]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: Any) -> Any:
        return self._names[position]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._names)

    def only(self, positions: Sequence[int]) -> "Names":
        return Names([self[position] for position in positions])

    def followed_by(self, others: "Names") -> "Names":
        return Names([*self, *others])

    def columns(self) -> dict[str, Any]:
        """The columns that say, in a table with a row for each name, which variable a row is about."""
        return {"variable": np.fromiter(self, object)}

    def meant_by(self, typed: object) -> Sequence[int]:
        """The positions that one name stands for in a list of targets."""
        return [self.position(typed)]

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self._names)}

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for text, position in self._exact.items():
            key = _folded(text)
            found[key] = None if key in found else position
        return found

    def find(self, typed: object) -> int | None:
        """The position of a name, or None."""
        text = str(typed) if type(typed) in (str, int) else spelling(typed)
        if isinstance(self._names, range):  # a chain's steps, of which there may be millions
            step = text.strip()
            return int(step) if step.isdecimal() and len(step) < 19 and int(step) in self._names else None
        position = self._exact.get(text)
        if position is None:
            position = self._loose.get(_folded(text))
        if position is None and isinstance(typed, bool | np.bool_):
            position = self._exact.get(str(int(typed)))
        if position is None and isinstance(typed, float | np.floating):
            position = self._exact.get(str(typed))
        if position is None and text.strip().removeprefix("-").isdecimal():
            position = self._exact.get(f"{text.strip()}.0")
        if position is None and isinstance(typed, str) and re.fullmatch(r"\s*-?\d+\.0+\s*", typed):
            position = self._exact.get(typed.strip().partition(".")[0])  # as pandas writes a column with a blank
        return position

    def position(self, typed: object, kind: str = "variable") -> int:
        """The position of a name. `kind` says what it names in the error, as in "state of 'rain'"."""
        position = self.find(typed)
        if position is None:
            shown = typed.item() if isinstance(typed, np.generic) else typed
            raise UnknownName(f"No {kind} is called {shown!r}. {self.hint(typed)}")
        return position

    def hint(self, typed: object) -> str:
        """A sentence that gives the nearest name, or else the choices."""
        if isinstance(self._names, range):
            return f"They are numbered 0 to {len(self) - 1}."
        if (nearest := _nearest_number(typed, self._names)) is not None:
            return f"Did you mean {nearest!r}?"
        folded = {str(name).casefold(): name for name in self._names}
        near = get_close_matches(spelling(typed).casefold(), folded, n=1)
        return f"Did you mean {folded[near[0]]!r}?" if near else f"The choices are {listing(self._names)}."
