"""Priors on an HMM's parameters, and the relabellings of states that leave its posterior as it is."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import OptionError
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.learning.hmm.parts import Parts, parts_of, relabelled
from bridge.learning.tables import checked_parts
from bridge.models.hmm import HMM
from bridge.models.labelled import aligned

#: The parts whose prior is given as (mean, sd): a normal for the means, and a gamma for the others.
NUMERIC = ("means", "sds", "rates")


def pseudo_counts(priors: Any) -> Any:
    """The share of a user's priors that EM takes too."""
    return (
        {part: prior for part, prior in priors.items() if part not in NUMERIC}
        if isinstance(priors, Mapping)
        else priors
    )


class Priors:
    """`free[part]` marks the entries to learn. A table's rows are Dirichlet with `concentrations[part]`, which is
    1 + the pseudo-counts. Each other entry has its own `centres[part]` and `spreads[part]`.
    """

    def __init__(self, problem: BaumWelch, given: Any) -> None:
        self.template, self.pins = parts_of(problem.template), problem.record.pins
        given = given if isinstance(given, Mapping) else {}
        checked_parts(list(given), "priors", list(self.template))
        tables: dict[str, Any] = {"start": problem.start, "transitions": problem.transitions}
        if "emissions" in self.template:
            tables["emissions"] = problem.emissions.table  # type: ignore[attr-defined]
        self.free = {part: t.free & (t.free.sum(axis=-1, keepdims=True) > 1) for part, t in tables.items()}
        self.concentrations = {part: (1 + t.pseudo_counts) * self.free[part] for part, t in tables.items()}
        self.centres: Parts = {}
        self.spreads: Parts = {}
        for part in (part for part in NUMERIC if part in self.template):
            learnt = ("covariances" if part == "sds" else part) not in problem.fixed
            self.free[part] = learnt & ((self.template[part] > 0) | (part == "means"))
            prior = given[part] if part in given else _weak(part, problem.record.values)
            self.centres[part], self.spreads[part] = _checked(part, prior, problem.template)
        #: The shapes and rates that have those means and sds.
        self.gammas = {
            part: ((centre / self.spreads[part]) ** 2, centre / self.spreads[part] ** 2)
            for part, centre in self.centres.items()
        }

    def allows(self, order: Sequence[int]) -> bool:
        """Whether a relabelling keeps the zeros, the fixed parts and the known states, and so the likelihood."""
        moved = np.flatnonzero(np.arange(len(order)) != order)
        held = {part: np.where(free, np.inf, self.template[part]) for part, free in self.free.items()}
        return _unchanged(held, order) and not (self.pins is not None and np.isin(moved, self.pins).any())

    def is_symmetry(self, order: Sequence[int]) -> bool:
        """Whether a relabelling keeps the posterior."""
        return self.allows(order) and all(
            _unchanged(p, order) for p in (self.concentrations, self.centres, self.spreads)
        )

    def best_order(self, estimates: Parts) -> list[int]:
        """The labelling of equally likely estimates that the priors favour, found by swapping pairs of states."""
        order = list(range(len(estimates["start"])))
        best, improved = self._favour(estimates), True
        while improved:
            improved = False
            for i, j in combinations(range(len(order)), 2):
                swapped = order.copy()
                swapped[i], swapped[j] = order[j], order[i]
                density = self._favour(relabelled(estimates, swapped))
                if density > best + 1e-6 and self.allows(swapped):
                    order, best, improved = swapped, density, True
        return order

    def log_density(self, part: str, values: Floats) -> Floats:
        """For each entry, up to a constant, and on the unconstrained scale: means as they are, all else as logs."""
        if part == "means":
            return -0.5 * ((values - self.centres[part]) / self.spreads[part]) ** 2
        if part in self.concentrations:
            return self.concentrations[part] * np.log(values)
        shapes, rates = self.gammas[part]
        return shapes * np.log(values) - rates * values

    def _favour(self, estimates: Parts) -> float:
        """The log density of estimates, with those that are 0 moved off it."""
        moved = {part: np.where(each == 0, 1e-6, each) for part, each in estimates.items()}
        return sum(self.log_density(part, moved[part]).sum(where=free) for part, free in self.free.items())


def _unchanged(parts: Parts, order: Sequence[int]) -> bool:
    return all(np.array_equal(table, parts[part]) for part, table in relabelled(parts, order).items())


def _weak(part: str, values: Floats) -> tuple[Floats, Floats]:
    """A prior as wide as the data, the same for every state."""
    seen = np.ma.masked_invalid(values)
    low, high = seen.min(axis=0).filled(0.0), seen.max(axis=0).filled(0.0)
    width = np.where(high > low, high - low, 1.0)
    centre, spread = {
        "means": ((low + high) / 2, width),
        "sds": (width / 2, width / 3),
        "rates": (high + 1, high + 1),
    }[part]
    return centre[None], spread[None]


def _checked(part: str, prior: Any, model: HMM) -> tuple[Floats, Floats]:
    shape, axes = (len(model.states), model.emissions.width), [model.states, model.columns]
    try:
        tables = [aligned(each, axes[: np.ndim(each)], f"the prior of {part!r}") for each in prior]
        arrays = [np.asarray(each, dtype=np.float64) for each in tables]
        centre, spread = (np.broadcast_to(each[:, None] if each.ndim == 1 else each, shape) for each in arrays)
        if np.isfinite(centre + spread).all() and spread.min() > 0 and (part == "means" or centre.min() > 0):
            return centre, spread
    except (TypeError, ValueError):
        pass
    positive = "the sd" if part == "means" else "both"
    raise OptionError(
        f"Give the prior of {part!r} as (mean, sd), {positive} above 0. Each is a number, or has one for each state."
    )
