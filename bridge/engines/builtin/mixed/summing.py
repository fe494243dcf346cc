"""A mixed problem with its discrete variables summed out, and the way back to them from points of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from bridge.answers.marginals import Moments, Probabilities
from bridge.answers.mixed import SUMMED, MixedQuadrature
from bridge.core import jit
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import listing
from bridge.densities.summed import INSTEAD, MovingTables
from bridge.engines.builtin.graph.plan import SECONDS_PER_WORK
from bridge.engines.builtin.mixed.table_sums import table_sum
from bridge.engines.builtin.quadrature.integration import for_verdicts, on_density
from bridge.engines.builtin.quadrature.surface import require_integrable
from bridge.models.mixed import MixedProblem

#: The fewest sums that a useful run of any method takes, and the seconds that one value of a term costs.
SUMS, SECONDS_PER_VALUE = 10_000, 5e-9

#: The most numbers in the tables of one batch of points.
BATCH = 2**17

#: Nodes of quadrature with this share of the weight in all are left out of the discrete marginals.
NEGLIGIBLE = 1e-12

#: An exact answer comes with this many joint draws, by which it can be tested against the model.
AUDITED = 4000


class Summed:
    """`density` is the continuous problem that is left. Arrays called x hold points of its free variables."""

    def __init__(self, problem: MixedProblem) -> None:
        self.problem, self.tables = problem, MovingTables(problem.joint)
        self.sum = table_sum(problem.variables.names, self.tables.sizes, self.tables.scopes)
        with jit.repeated(SUMS):  # so that no method's time limit is spent on compiling
            self.sum(self.tables.at(problem.joint.origin[None, : problem.joint.offset]))
        self.dtype = np.min_scalar_type(-2 * int(np.abs([problem.joint.low, problem.joint.high]).max()) - 1)
        self.seconds = self.sum.seconds + SECONDS_PER_VALUE * sum(self.tables.counts)
        self.density = problem.marginalized(self.tables.summed_model(self.sum, self.sum.seconds / SECONDS_PER_WORK))

    def averaged(self, x: Floats, weights: Floats | None = None) -> Floats:
        """The flat marginals of the discrete elements given each point, averaged with these weights or equal ones."""
        weights = np.full(len(x), 1 / len(x)) if weights is None else weights
        return np.sum([weights[span] @ self._conditionals(logs) for span, logs in self._batches(x)], axis=0)

    def drawn(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Any]:
        """That average, and the values z[point, element] of the discrete elements, drawn exactly given each point."""
        z, totals = np.empty((len(x), len(self.tables.sizes)), self.dtype), np.zeros(self.problem.variables.starts[-1])
        for span, logs in self._batches(x):
            z[span] = self.problem.joint.low + self.sum.draw(logs, rng)
            totals += self._conditionals(logs).sum(axis=0)
        return totals / len(x), z

    def possible(self, x: Floats) -> Floats:
        """Those of the points at which some joint state has weight."""
        return x[np.concatenate([self.sum(logs)[0] > -np.inf for _, logs in self._batches(x)])]

    def require_room(self, draws: int, limits: Limits) -> None:
        needed = 2.0 * draws * len(self.tables.sizes) * self.dtype.itemsize
        limits.require_memory(needed, f"{draws:,} draws of the discrete variables", "Take fewer.")

    def _conditionals(self, logs: Floats) -> Floats:
        return self.sum(logs)[1][:, : self.problem.variables.starts[-1]]

    def _batches(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        step = max(BATCH // max(self.tables.matrix.shape[0], sum(self.tables.counts)), 1)
        for span in (slice(first, first + step) for first in range(0, len(x), step)):
            yield span, self.tables.at(self.density.maps.full(x[span]))


def summed(problem: MixedProblem, limits: Limits) -> Summed:
    """It is made once for a problem, and all methods that use the sum share it."""
    found = problem.derived(Summed)
    limits.require_memory(found.sum.memory, "The tables for summing out the discrete variables", INSTEAD)
    limits.require_time(SUMS * found.seconds, "Summing out the discrete variables at each step needs", INSTEAD)
    return found


def by_quadrature(
    problem: MixedProblem, targets: Sequence[int] | None, limits: Limits, thrifty: bool = False
) -> MixedQuadrature:
    """The exact answer. It leaves out the Deterministics that read a discrete variable."""
    first = len(problem.names) - len(problem.computed_names)
    for v in (v for v in targets or () if v >= first):
        raise NotApplicable(f'{problem.names[v]} reads a discrete variable, so it needs draws. Try method="nuts".')
    if not problem.joint.unbounded:  # or else the advice is another
        require_integrable(problem.continuous)
    found = summed(problem, limits)
    answer = (for_verdicts if thrifty else on_density)(found.density, limits=limits)
    assert answer.nodes is not None
    x, weights = answer.nodes
    order = np.argsort(weights)
    kept = order[weights[order].cumsum() > NEGLIGIBLE]
    x, weights, rng = x[kept], weights[kept] / weights[kept].sum(), np.random.default_rng(0)
    assert isinstance(answer.marginals, Moments)
    marginals = Probabilities(problem.variables, found.averaged(x, weights), None, answer.marginals)
    notes = [SUMMED]
    if left_out := [block.name for block in problem.joint.computed]:
        notes.append(f"Deterministics of discrete variables need draws, and are left out: {listing(left_out)}.")
    drawn = x[rng.choice(len(x), AUDITED, p=weights)]
    parts = {field.name: getattr(answer, field.name) for field in fields(answer)}
    parts |= {"marginals": marginals, "nodes": None, "notes": (*answer.notes, *notes)}
    return MixedQuadrature(**parts, probabilities=marginals.probabilities, x=drawn, z=found.drawn(drawn, rng)[1])


def for_a_verdict(
    problem: MixedProblem, *, targets: Sequence[int] | None = None, limits: Limits = DEFAULT_LIMITS
) -> MixedQuadrature:
    """The exact answer, on a costly density only as sharp as a verdict needs."""
    return by_quadrature(problem, targets, limits, thrifty=True)
