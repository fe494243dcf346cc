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
SUMS, SECONDS_PER_VALUE = 10_000, 1e-8

#: The most numbers in the tables of one batch of points.
BATCH = 2**19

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
        self.seconds = self.sum.seconds + SECONDS_PER_VALUE * sum(self.tables.counts)
        self.density = problem.marginalized(self.tables.summed_model(self.sum, self.sum.seconds / SECONDS_PER_WORK))

    def averaged(self, x: Floats, weights: Floats) -> Floats:
        """The flat marginals of the discrete elements given each point, times its weight, and added up."""
        count = self.problem.variables.starts[-1]
        return sum((weights[span] @ self.sum(logs)[1][:, :count] for span, logs in self._batches(x)), np.zeros(count))

    def possible(self, x: Floats) -> Floats:
        """Those of the points at which some joint state has weight."""
        return x[np.concatenate([self.sum(logs)[0] > -np.inf for _, logs in self._batches(x)])]

    def draws(self, x: Floats, rng: np.random.Generator, limits: Limits) -> Any:
        """[point, element]: the values of the discrete elements, drawn exactly given each point."""
        joint = self.problem.joint
        dtype = np.min_scalar_type(-2 * int(np.abs([joint.low, joint.high]).max()) - 1)
        needed = 2.0 * len(x) * len(joint.elements) * dtype.itemsize
        limits.require_memory(needed, f"{len(x):,} draws of the discrete variables", "Take fewer.")
        z = np.empty((len(x), len(joint.elements)), dtype)
        for span, logs in self._batches(x):
            z[span] = joint.low + self.sum.draw(logs, rng)
        return z

    def _batches(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        step = max(BATCH // max(self.tables.matrix.shape), 1)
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
    return MixedQuadrature(**parts, probabilities=marginals.probabilities, x=drawn, z=found.draws(drawn, rng, limits))


def for_a_verdict(
    problem: MixedProblem, *, targets: Sequence[int] | None = None, limits: Limits = DEFAULT_LIMITS
) -> MixedQuadrature:
    """The exact answer, on a costly density only as sharp as a verdict needs."""
    return by_quadrature(problem, targets, limits, thrifty=True)
