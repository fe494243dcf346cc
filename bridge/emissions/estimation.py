"""Estimating one table whose rows are distributions, such as an HMM's transitions, from counts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bridge.core.arrays import Bools, Floats, log_of
from bridge.core.errors import OptionError
from bridge.core.labelled import aligned
from bridge.core.names import Name, Names
from bridge.core.values import Value

Checked = TypeVar("Checked", bound=Value)

#: Expected counts below this are too near underflow to estimate anything from.
NO_DATA = 1e-200

#: A state counts as unused if it is expected at fewer steps than this.
UNUSED = 1e-3

#: The pseudo-count of a row that lacks an entry.
ROOM = 0.01


@dataclass(frozen=True)
class Table:
    """`free` marks the entries to learn: none of a fixed table, and never a zero of the template.

    A table `has_priors` if the user gave pseudo-counts for it, even of 0.
    """

    free: Bools
    pseudo_counts: Floats
    has_priors: bool = True

    @classmethod
    def of(cls, part: str, template: Floats, fixed: Collection[str], priors: Mapping[str, ArrayLike]) -> "Table":
        try:
            counts = np.broadcast_to(np.asarray(priors.get(part, 0.0), dtype=np.float64), template.shape)
        except (TypeError, ValueError):
            counts = np.array(np.nan)
        if not ((counts >= 0) & (counts < 1e100)).all():
            raise OptionError(
                f"The pseudo-counts for {part!r} must be one number or a table of shape {template.shape}, 0 or more."
            )
        free = (template > 0) & (part not in fixed)
        return cls(free, counts * free, part in priors)

    @property
    def parameters(self) -> int:
        return int(self.free.sum() - self.free.any(axis=-1).sum())

    def constraints(self, template: Floats) -> Floats:
        """What is held and assumed of each entry, along a last axis."""
        return np.stack([np.where(self.free, np.inf, template), self.pseudo_counts], axis=-1)

    def estimate(self, counts: Floats, old: Floats) -> Floats:
        """Each row in proportion to its counts and pseudo-counts. A row with neither stays as in `old`."""
        return self._rows(counts + self.pseudo_counts, old)

    def with_room(self, table: Floats, counts: Floats, visits: Floats, is_start: bool) -> Floats:
        """An estimate with room for an entry that the data happened not to show.

        One sequence shows one start, and the likelihood is highest where every other has probability zero. A row
        with such an entry gets a pseudo-count, of 1 at the start and else of 0.01, divided in proportion to the
        `visits` of each outcome in all the data. Other rows with no data stay, and so does a table with priors.
        """
        if self.has_priors:
            return table
        totals, shares = counts.sum(axis=-1, keepdims=True), visits / max(visits.sum(), NO_DATA)
        imagined = shares if is_start else ROOM * shares * (totals > UNUSED)
        lacking = ((counts < imagined / 2) & self.free).any(axis=-1, keepdims=True)
        return np.where(lacking, self._rows(totals * table + imagined, table), table)

    def random(
        self, template: Floats, rng: np.random.Generator, bias: Floats | float = 1.0, staying: int | None = None
    ) -> Floats:
        """Random rows in proportion to `bias`. `staying` is the axis of the same variable a step earlier, if any."""
        weights = bias * rng.gamma(2.0, size=template.shape)
        if staying is not None:  # most hidden states persist, but not all, so starts vary in how much they favour that
            size = template.shape[-1]
            np.moveaxis(weights, staying, -2)[...] *= 1 + np.eye(size) * size * rng.choice([0, 1, 4])
        return self._rows(weights, template)

    def log_prior(self, table: Floats) -> float:
        counted = self.pseudo_counts > 0
        return float(self.pseudo_counts[counted] @ log_of(table[counted]))

    def _rows(self, weights: Floats, old: Floats) -> Floats:
        weights = weights * self.free
        totals = weights.sum(axis=-1, keepdims=True)
        return np.divide(weights, totals, out=np.array(old), where=totals > NO_DATA)


def updated(value: Checked, **fields: object) -> Checked:
    """As `dataclasses.replace`, for estimates that are valid by construction.

    It skips the checks, which on a short series take longer than an iteration of EM.
    """
    kind: type = type(value)
    copy, caches = object.__new__(type(value)), _caches(kind)
    for array in fields.values():
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    copy.__dict__.update({name: kept for name, kept in value.__dict__.items() if name not in caches}, **fields)
    return copy


@cache
def _caches(kind: type) -> set[str]:
    """The attributes that describe the old numbers: pandas labels, engines' forms, and cached properties."""
    return {"labels", "_derived"} | {
        name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)
    }


def checked_parts(given: object, option: str, parts: Iterable[Name]) -> list[str]:
    """The variables, or the parts of a model, that the option `fixed` or `priors` names."""
    if isinstance(given, Mapping):
        raise OptionError(f"`{option}` names what stays as it is, in a list. Put the numbers in the template.")
    names, found = Names(list(dict.fromkeys(map(str, parts)))), []
    for typed in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if (position := names.find(typed)) is None:
            raise OptionError(f"`{option}` names {typed!r}, which this model lacks. {names.hint(typed)}")
        found.append(str(names[position]))
    return found


def pseudo_counts(
    priors: Any, axes: Mapping[str, Sequence[Sequence[Name]]], measurements: Collection[Name] = ()
) -> dict[str, ArrayLike]:
    """The option `priors` by table: None, one number for all, or a mapping. `axes` has the labels of each table."""
    if not hasattr(priors, "items"):
        return {} if priors is None else dict.fromkeys(axes, priors)
    counts = {}
    for typed, value in priors.items():
        (part,) = checked_parts([typed], "priors", [*axes, *measurements])
        if part not in axes:
            raise OptionError(f"{part!r} is a measurement, so it takes no pseudo-counts.")
        counts[part] = aligned(value, axes[part], f"the priors for {part!r}")
    return counts
