"""Rows are steps in the order of time. This is the one place where that is checked."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.inputs import dates
from bridge.inputs.notices import RowError, notice

if TYPE_CHECKING:
    import pandas as pd

#: Whole numbers that are taken for years even under no title, and those that spell a date, such as 202401 or 20240131.
YEARS, PACKED_DATES = range(1500, 2200), range(190001, 22000000)

GIVE_BY = "If the table holds several sequences, name the column that tells them apart with by="


class Clock(NamedTuple):
    """A column or an index that tells the time. `readings` has its cells as numbers, once for each way to read them."""

    cells: "pd.Index"
    readings: Sequence[Floats]
    is_dated: bool


def clock_of(cells: "pd.Index", titled: bool = True) -> Clock | None:
    """None where the cells are words, or where they have no title and may just number the rows."""
    import pandas as pd

    if cells.dtype.kind not in "iuf":
        found = [each for each in dates.readings(cells) if each.dates.notna().sum() >= max(len(each.unread), 1)]
        fewest = min((len(each.unread) for each in found), default=0)
        if found:
            return Clock(cells, [_elapsed(each.dates) for each in found if len(each.unread) == fewest], True)
        parsed = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")
        if 2 * parsed.notna().sum() <= cells.notna().sum():
            return None
        cells = parsed
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    if not titled and cells.dtype.kind != "f" and not (_within(numbers, YEARS) or numbers.min() >= PACKED_DATES[0]):
        return None
    return Clock(cells, [numbers], False)


def _elapsed(times: "pd.Index") -> Floats:
    ticks, blank = times.asi8, times.isna()  # type: ignore[attr-defined]
    return np.where(blank, np.nan, ticks - ticks[np.argmin(blank)])


def _within(numbers: Floats, span: range) -> bool:
    return bool(((numbers >= span.start) & (numbers < span.stop)).all())


def moves(times: Sequence[Floats], starts: Ints) -> tuple[Ints, Floats]:
    """The rows that follow another of their sequence, and how far the first of `times` that changes has moved there.

    Rows with a blank time are passed over.
    """
    rows = np.flatnonzero(~np.isnan(times).any(axis=0))
    moved = np.zeros(max(len(rows) - 1, 0))
    for each in times:
        moved = np.where(moved == 0, np.diff(each[rows]), moved)
    follows = np.diff(np.searchsorted(starts, rows, side="right")) == 0 if len(starts) > 2 else slice(None)
    return rows[1:][follows], moved[follows]


def clock_of_names(cells: "pd.Index", coarser: Sequence[Clock], starts: Ints) -> Clock | None:
    """Months within years, or weekdays within weeks. The cycle starts where that makes the time go back least.

    With no `coarser` clock, such names tell the time only where they plainly run backwards.
    """
    if cells.dtype.kind != "O" or (places := dates.places_in_cycle(cells)) is None:
        return None
    if not coarser:
        rows, moved = moves([places], starts)
        back = (moved == -1) | ((moved > 2) & (moved == places[rows]))  # or round from the first to the last
        if back.sum() < 2 or moved[~back].any():
            return None
        return Clock(cells, [-np.cumsum(np.bincount(rows[back], minlength=len(cells)), dtype=np.float64)], False)
    above, length = [clock.readings[0] for clock in coarser], int(np.nanmax(places, initial=0)) + 1
    turns = [(places - first) % length for first in range(length)]
    return Clock(cells, [min(turns, key=lambda turn: (moves([*above, turn], starts)[1] < 0).sum())], False)


def direction(cells: "pd.Index", starts: Ints, fixed: bool = False) -> int:
    """1 for numbers that nearly always rise within the sequences, -1 for those that fall, and else 0.

    With `fixed`, they must move by one whole amount at every step.
    """
    clock = clock_of(cells)
    moved = np.zeros(0) if clock is None else moves(clock.readings[:1], starts)[1]
    if fixed:
        return int(np.sign(moved[0])) if len(moved) >= 10 and not moved[0] % 1 and (moved == moved[0]).all() else 0
    signs = np.sign(moved[moved != 0])
    fewest = 1 if clock is not None and (spells_dates(cells) or _within(clock.readings[0], YEARS)) else 5
    return int(np.sign(signs.sum())) if len(signs) >= fewest and abs(signs.mean()) >= 0.8 else 0


def spells_dates(cells: "pd.Index") -> bool:
    """Whether these are numbers such as 202401 or 20240131."""
    import pandas as pd

    if not len(cells) or not re.fullmatch(r"\s*(19|20)\d\d[01]\d([0-3]\d)?(\.0)?\s*", str(cells[0])):
        return False
    numbers = pd.to_numeric(cells.dropna(), errors="coerce").to_numpy(np.float64)
    months, days = divmod(numbers, 100) if numbers.min() >= 10**7 else (numbers, np.ones(1))
    return _within(months // 100, YEARS) and _within(months % 100, range(1, 13)) and _within(days, range(1, 32))


def check_order(
    clocks: Sequence[Clock], starts: Ints, place: Callable[[int, str], str], marks: bool = False
) -> dict[int, str]:
    """`clocks` tell the time together, the coarsest first. `place(row, time)` is such as "step 3 (1990)".

    Text that can be read as dates in several ways passes if one reading runs forwards and none wholly backwards.
    With `marks`, the sequences that go back are returned with why, as long as some others run forwards.
    """

    def at(row: int) -> str:
        return place(row, ", ".join(str(clock.cells[row]).removesuffix(" 00:00:00") for clock in clocks))

    finer = [clock.readings[0] for clock in clocks[1:]]
    found = sorted((moves([each, *finer], starts) for each in clocks[0].readings), key=lambda each: (each[1] < 0).sum())
    rows, moved = found[-1] if (found[-1][1] < 0).all() else found[0]
    what = "dates" if clocks[0].is_dated else "times"
    owners = np.searchsorted(starts, rows, side="right") - 1
    backwards, firsts = np.unique(owners[moved < 0], return_index=True)
    if marks and not np.isin(owners, backwards).all():
        reasons = (f"The {what} do not run forwards at {at(row)}." for row in rows[moved < 0][firsts].tolist())
        faults = dict(zip(backwards.tolist(), reasons, strict=True))
        kept = ~np.isin(owners, backwards)
        rows, moved = rows[kept], moved[kept]
    else:
        faults = {}
    if (moved < 0).any():
        row = int(rows[np.argmax(moved < 0)])
        raise RowError(
            f"The {what} do not run forwards at {at(row)}. Rows are steps, so sort them, oldest first (in pandas, with "
            f".sort_index() or .sort_values()). {GIVE_BY}. To keep the rows in their order, leave the {what} out.",
            row,
        )
    if len(repeats := rows[moved == 0]):
        said = f"{len(repeats):,} row(s) repeat the time of the row before, first at {at(int(repeats[0]))}. {GIVE_BY}."
        if 3 * len(repeats) > len(rows):
            raise RowError(f"{said} If each row is a step of one sequence, leave the {what} out.", int(repeats[0]))
        notice(f"{said} Each row is read as one step.")
    if not finer and (clocks[0].is_dated or not _within(clocks[0].readings[0], PACKED_DATES)):
        _report_gaps(rows[moved > 0], moved[moved > 0], at, what)
    return faults


def _report_gaps(rows: Ints, moved: Floats, at: Callable[[int], str], what: str) -> None:
    """Where most times are evenly spaced, as months nearly are, a longer gap means that steps are missing."""
    if not len(moved) or moved.max() < 1.5 * moved.min():
        return
    usual = np.quantile(moved, 0.5, method="lower")
    gaps = np.count_nonzero(moved > 1.5 * usual)
    if gaps and 2 * np.count_nonzero(abs(moved - usual) < 0.11 * usual) >= len(moved):
        row = int(rows[np.argmax(moved)])
        notice(
            f"The {what} are evenly spaced but for {gaps:,} gap(s). The longest ends at {at(row)}, and spans about "
            f"{moved.max() / usual:,.0f} steps. Each row is read as one step. If steps are missing, give each a row "
            "with blank cells (in pandas, with .asfreq() or .reindex())."
        )
