"""An HMM's parameters as named arrays, their priors, and the relabellings of states that keep the posterior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from bridge.core.arrays import Bools, Floats
from bridge.core.errors import OptionError
from bridge.core.labelled import aligned
from bridge.core.names import Name
from bridge.emissions.estimation import checked_parts
from bridge.emissions.learner import Prior
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.models.hmm import HMM

#: Maps "start", "transitions" and the parts of the emission family to arrays whose first axis is the state.
Parts = dict[str, Floats]

DYNAMICS = ("start", "transitions")


def parts_of(model: HMM) -> Parts:
    return {"start": model.start, "transitions": model.transitions, **model.emissions.parts}


def with_parts(model: HMM, parts: Parts) -> HMM:
    """A model like this one, with other numbers."""
    emissions = model.emissions.with_parts(parts)
    return replace(model, start=parts["start"], transitions=parts["transitions"], emissions=emissions)


def relabelled(parts: Mapping[str, Floats], order: Sequence[int]) -> Parts:
    """State k takes the numbers of state `order[k]`."""
    return {
        part: table[np.ix_(order, order)] if part == "transitions" else table[list(order)]
        for part, table in parts.items()
    }


def entries(model: HMM, marked: Mapping[str, Bools]) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """The name, as in "transitions[sunny, cloudy]", the part and the index of each entry that is marked."""
    named: dict[str, Sequence[Name]] = {"transitions": model.states, **model.emissions.part_symbols}
    for part, marks in marked.items():
        for index in np.argwhere(marks).tolist():
            labels = [model.states[index[0]]]
            if part in named or (marks.ndim > 1 and marks.shape[1] > 1):
                labels.append(named[part][index[1]] if part in named else index[1])
            yield f"{part}[{', '.join(map(str, labels))}]", part, tuple(index)


def pseudo_counts(template: HMM, priors: object) -> object:
    """The share of a user's priors that EM takes too: that on tables of probabilities."""
    if not isinstance(priors, Mapping):
        return priors
    symbols = template.emissions.part_symbols
    tables = list(dict.fromkeys([*DYNAMICS, *symbols, *(["emissions"] if symbols else [])]))
    checked_parts(list(priors), "priors", tables + [part for part in template.emissions.parts if part not in tables])
    return {part: prior for part, prior in priors.items() if part in tables}


class Priors:
    """`free[part]` marks the entries to learn.

    A table's rows are Dirichlet with `concentrations[part]`, which is 1 + the pseudo-counts. Each other part has a
    gamma or a normal prior in `numeric`, with a mean and an sd for each entry.
    """

    def __init__(self, problem: BaumWelch, given: object) -> None:
        self.template, self.problem = parts_of(problem.template), problem
        named = given if isinstance(given, Mapping) else {}
        tables = {"start": problem.tables[0], "transitions": problem.tables[1], **problem.emissions.tables}
        movable = {part: table.free & (table.free.sum(axis=-1, keepdims=True) > 1) for part, table in tables.items()}
        self.free = {part: movable[part] if part in tables else problem.emissions.free[part] for part in self.template}
        self.concentrations = {part: (1 + table.pseudo_counts) * movable[part] for part, table in tables.items()}
        self.numeric = {
            part: _checked(part, named.get(part, (weak.centre, weak.spread)), weak.positive, problem.template)
            for part, weak in problem.emissions.priors().items()
        }

    def on_log_scale(self, part: str) -> bool:
        """Whether the samplers move the logarithms of this part's entries, and not the entries themselves."""
        return part in self.concentrations or self.numeric[part].positive

    def log_density(self, part: str, values: Floats) -> tuple[Floats, Floats]:
        """For each entry, up to a constant: the log density on the samplers' scale, and its slope on that scale."""
        if part in self.concentrations:
            return self.concentrations[part] * np.log(values), self.concentrations[part]
        positive, centre, spread = self.numeric[part]
        if positive:
            shape, rate = (centre / spread) ** 2, centre / spread**2
            return shape * np.log(values) - rate * values, shape - rate * values
        return -0.5 * ((values - centre) / spread) ** 2, (centre - values) / spread**2

    def allows(self, order: Sequence[int]) -> bool:
        """Whether a relabelling keeps the zeros, the fixed parts and the known states, and so the likelihood."""
        held = {part: np.where(free, np.inf, self.template[part]) for part, free in self.free.items()}
        if self.problem.is_mixture:
            del held["transitions"]
        return _unchanged(held, order) and not self.problem.labelled_states[np.arange(len(order)) != order].any()

    def is_symmetry(self, order: Sequence[int]) -> bool:
        """Whether a relabelling keeps the posterior."""
        numeric = {part: np.hstack([prior.centre, prior.spread]) for part, prior in self.numeric.items()}
        return self.allows(order) and _unchanged(self.concentrations | numeric, order)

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

    def align(self, draws: Parts, reference: Parts) -> float:
        """Relabel each draw, in place, so that its emissions lie nearest the reference's, as far as `is_symmetry` lets.

        `draws[part]` is [chain, draw, K, ...]. Returns the share of the draws that changed.
        """
        from scipy.optimize import linear_sum_assignment

        units = {
            part: 1.0 if part in self.concentrations else drawn.std(axis=(0, 1, 2)) + 1e-300
            for part, drawn in draws.items()
            if part not in DYNAMICS
        }
        is_symmetry, changed = cache(self.is_symmetry), np.zeros(next(iter(draws.values())).shape[:2])
        for at in np.ndindex(changed.shape) if units else ():
            gaps = [(reference[part][:, None] - draws[part][at]) / unit for part, unit in units.items()]
            order = tuple(linear_sum_assignment(sum((gap**2).sum(axis=-1) for gap in gaps))[1].tolist())
            if order != tuple(sorted(order)) and is_symmetry(order):
                changed[at] = 1
                for part, table in relabelled({part: drawn[at] for part, drawn in draws.items()}, order).items():
                    draws[part][at] = table
        return float(changed.mean())

    def _favour(self, estimates: Parts) -> float:
        """The log density of estimates, with those that are 0 moved off it."""
        moved = {part: np.where(each == 0, 1e-6, each) for part, each in estimates.items()}
        return sum(self.log_density(part, moved[part])[0].sum(where=free) for part, free in self.free.items())


def _unchanged(parts: Parts, order: Sequence[int]) -> bool:
    return all(np.array_equal(table, parts[part]) for part, table in relabelled(parts, order).items())


def _checked(part: str, prior: Any, positive: bool, model: HMM) -> Prior:
    """A pair (mean, sd) as arrays of the part's shape."""
    shape, axes = model.emissions.parts[part].shape, [model.states, model.columns]
    try:
        tables = [aligned(each, axes[: np.ndim(each)], f"the prior of {part!r}") for each in prior]
        arrays = [np.asarray(each, dtype=np.float64) for each in tables]
        centre, spread = (np.broadcast_to(each[:, None] if each.ndim == 1 else each, shape) for each in arrays)
        if np.isfinite(centre + spread).all() and spread.min() > 0 and (not positive or centre.min() > 0):
            return Prior(positive, centre, spread)
    except (TypeError, ValueError):
        pass
    raise OptionError(
        f"Give the prior of {part!r} as (mean, sd), {'both' if positive else 'the sd'} above 0. Each is a number, or "
        "has one for each state."
    )
