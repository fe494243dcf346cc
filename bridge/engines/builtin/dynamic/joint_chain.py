"""A dynamic network as a chain, whose state is the joint state of a step's hidden variables.

A variable is hidden if it has children and the log leaves it blank somewhere. One that is always seen only selects
the rows of its children's tables. One without children is an emission, and drops out where it is blank. If an
emission has a hidden parent in the step before, the state also holds a copy of that parent.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.limits import Limits
from bridge.emissions import Emissions
from bridge.engines.builtin.kernels import forward_backward
from bridge.engines.builtin.kernels.forward_backward import Beliefs
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.engines.builtin.sequence.chain import require_limits, why_no_path
from bridge.models.cases import BLANK
from bridge.models.dynamic import DynamicNetwork, DynamicProblem, Tied, tied_tables

#: With more joint states than this, the junction tree is quicker than the chain, unless the tables are as large.
MOST_STATES = 256


class StepBeliefs(NamedTuple):
    """What either form of a dynamic network believes. The lists follow those of `tied_tables`.

    `log_z` has an entry for each log. `weights` has P(joint state of the parents) [its steps, states] for each family.
    `probabilities` is [steps, the states of all discrete variables], and `counts` has the expected counts of each
    table. A form may leave empty the one of those two that was not asked for.
    """

    log_z: Floats
    weights: list[Floats]
    probabilities: Floats
    counts: list[Floats]


class Lookup(NamedTuple):
    """Where the chain reads a flat table: at `entries[context_of[n]]`, for the table's n-th step.

    A context is a joint state of the table's seen variables. `entries` is [contexts, K], or [contexts, K, K] for a
    table that also reads the state before. Then n counts the chain's tables of moves instead.
    """

    entries: Ints
    context_of: Ints

    @property
    def moves(self) -> bool:
        return self.entries.ndim == 3

    def each(self) -> Ints:
        return self.entries.take(self.context_of, axis=0)


class JointState:
    """The variables that make up the state, numbered as in a `Slice`. This depends on which cells are blank only."""

    def __init__(self, problem: DynamicProblem) -> None:
        self.cells, self.starts, self.spec = problem.cells, problem.starts, problem.spec
        self.sizes, later = problem.spec.numbered.sizes.tolist(), problem.spec.later
        count = len(self.sizes)
        parents = [scope[:-1] for scope in later.scopes] + [each.parents for each in later.measurements]
        with_children = {u % count for scope in parents for u in scope}
        self.childless = set(range(count)) - with_children
        self.hidden = [v for v in sorted(with_children) if self.cells[:, v].min() == BLANK]
        read_by_emissions = {u for v, scope in enumerate(parents) if v not in with_children for u in scope}
        self.copies = [v - count for v in self.hidden if v - count in read_by_emissions]
        self.size = math.prod(self.sizes[u] for u in self.hidden + self.copies)

    @cached_property
    def state_of(self) -> dict[int, Ints]:
        """For each variable of the joint state, its state in each of the K joint states."""
        members = self.hidden + self.copies
        return dict(zip(members, np.indices([self.sizes[u] for u in members]).reshape(-1, self.size), strict=True))

    def _is_earlier(self, u: int) -> bool:
        """Whether a variable is read from the state before."""
        return u + len(self.sizes) in self.hidden and u not in self.copies

    def most_move_tables(self) -> int:
        """A bound on the number of different tables of moves: one for each joint state of their seen variables."""
        scopes = [scope for scope in self.spec.later.scopes if any(map(self._is_earlier, scope))]
        seen = {u for scope in scopes for u in scope if u % len(self.sizes) not in self.hidden}
        return min(len(self.cells), math.prod(self.sizes[u] for u in seen))

    @cached_property
    def lookups(self) -> tuple[list[Lookup], list[Lookup], Ints]:
        """Those of the tables and of the families, and the number of each step's table of moves."""
        tables, families = tied_tables(self.spec, self.starts)
        of_tables = [self._lookup((*tied.parents, tied.column), tied.steps) for tied in tables]
        moving = [n for n, lookup in enumerate(of_tables) if lookup.moves]
        move_of, examples = np.zeros(len(self.cells), dtype=np.int64), np.zeros(1, dtype=np.int64)
        if varying := [n for n in moving if len(of_tables[n].entries) > 1]:
            later = tables[varying[0]].steps
            for n in varying:
                combined = move_of[later] * len(of_tables[n].entries) + of_tables[n].context_of
                _, examples, move_of[later] = np.unique(combined, return_index=True, return_inverse=True)
        for n in moving:
            entries, context_of = of_tables[n]
            of_tables[n] = Lookup(entries, context_of[examples] if len(context_of) else examples)
        return of_tables, [self._lookup(tied.parents, tied.steps) for tied in families], move_of

    def _lookup(self, scope: Sequence[int], steps: slice | Ints) -> Lookup:
        """The table of a childless variable has one more column, for a blank."""
        offsets, stride = np.zeros(self.size, dtype=np.int64), 1
        seen = np.zeros(len(self.cells[steps, 0]), dtype=np.int64)
        for u in reversed(scope):
            size = self.sizes[u] + (u in self.childless)
            if u in self.state_of:
                offsets = offsets + stride * self.state_of[u]
            elif self._is_earlier(u):
                offsets = offsets + stride * self.state_of[u + len(self.sizes)][:, None]
            else:
                cells = column_at(self.cells, u, steps)
                seen += stride * np.where(cells == BLANK, size - 1, cells)
            stride *= size
        occurs = np.bincount(seen, minlength=1) > 0
        occurs[0] |= not len(seen)
        return Lookup(np.add.outer(np.flatnonzero(occurs), offsets), (np.cumsum(occurs) - 1).take(seen))


def column_at(cells: Ints, u: int, steps: slice | Ints) -> Ints:
    """The cells [..., steps] of a variable that is numbered as in a `Slice`."""
    return (cells[..., u] if u >= 0 else np.roll(cells[..., u], 1, axis=-1))[..., steps]


def parent_rows(cells: Ints, sizes: Ints, tied: Tied[Floats] | Tied[Emissions]) -> Ints:
    """The row of a table that each of its steps reads, where all parents are known. `cells` is [..., steps, V]."""
    rows = np.zeros_like(cells[..., 0][..., tied.steps])
    for u in tied.parents:
        rows = rows * sizes[u] + column_at(cells, u, tied.steps)
    return rows


class ChainForm:
    """A log under `spec`, which may have other numbers than the problem's own spec."""

    def __init__(self, spec: DynamicNetwork, problem: DynamicProblem) -> None:
        self.spec, self.problem, self.state = spec, problem, problem.derived(JointState)
        self.tables, self.families = tied_tables(spec, problem.starts)

    def suits(self, limits: Limits, most_states: int = MOST_STATES) -> bool:
        """Whether the joint state is small, and its tables of moves fit in memory."""
        entries = sum(table.size for table in self.spec.later.potentials)
        if self.state.size > most_states and self.state.size**2 > 4 * entries:
            return False
        needed = 8 * self._numbers_in_moves()
        return needed <= limits.memory_allowed(needed) / 2

    def require_room(self, limits: Limits, draws: int = 0) -> None:
        steps, size, spec = self.problem.steps, self.state.size, self.spec
        widths = sum(2 * tied.table.state_count for tied in self.families) + int(spec.numbered.starts[-1])
        numbers = steps * (5 * size + widths + (6 + 3 * draws) * len(spec.names)) + self._numbers_in_moves()
        require_limits(steps, size, numbers, limits)

    def _numbers_in_moves(self) -> int:
        return (8 + len(self.state.hidden)) * self.state.most_move_tables() * self.state.size**2

    def trellis(self, maximize: bool = False) -> tuple[Trellis, Floats]:
        """And the shift of each log's log weights. A blank emission is summed out, or else takes its best state."""
        state, problem = self.state, self.problem
        of_tables, of_families, move_of = state.lookups
        log_start, rows = np.zeros(state.size), np.zeros((problem.steps, state.size))
        moves, shifts = np.zeros((move_of.max() + 1, state.size, state.size)), np.zeros(problem.steps)
        for tied, lookup in zip(self.tables, of_tables, strict=True):
            logs = log_of(tied.table)
            if tied.column in state.childless:
                blank = logs.max(axis=-1, keepdims=True) if maximize else np.zeros_like(logs[..., :1])
                logs = np.concatenate([logs, blank], axis=-1)
            terms = logs.take(lookup.entries).take(lookup.context_of, axis=0)
            if lookup.moves:
                moves += terms
            else:
                rows[tied.steps] += terms
        for family, lookup in zip(self.families, of_families, strict=True):
            logs, shift = _shifted_densities(family.table, problem.values[family.steps, family.column])
            rows[family.steps] += logs.take(_in_rows_of(logs.shape[1], lookup))
            shifts[family.steps] += shift
        for v in state.hidden:
            if problem.cells[:, v].max() != BLANK:
                allowed = np.vstack([np.equal.outer(range(state.sizes[v]), state.state_of[v]), np.ones(state.size)])
                rows += log_of(allowed).take(problem.cells[:, v], axis=0)
        for u in state.copies:
            log_start[state.state_of[u] > 0] = -np.inf
            moves[:, np.not_equal.outer(state.state_of[u + len(state.sizes)], state.state_of[u])] = -np.inf
        trellis = Trellis(log_start, LogTables(moves), LogTables(rows), np.arange(len(rows)), problem.starts, move_of)
        return trellis, np.add.reduceat(shifts, problem.starts[:-1])

    def log_z(self) -> Floats:
        trellis, shifts = self.trellis()
        return forward_backward.log_totals(trellis) + shifts

    def filtered(self) -> StepBeliefs:
        trellis, shifts = self.trellis()
        states, log_z, _ = forward_backward.filtered(trellis)
        return StepBeliefs(log_z + shifts, self._weights(states), self._probabilities(states), [])

    def smoothed(self) -> StepBeliefs:
        trellis, shifts = self.trellis()
        states, log_z, _ = forward_backward.smoothed(trellis)
        return StepBeliefs(log_z + shifts, self._weights(states), self._probabilities(states), [])

    def counted(self) -> StepBeliefs:
        trellis, shifts = self.trellis()
        beliefs = forward_backward.smoothed(trellis, count_moves=True)
        return StepBeliefs(beliefs.log_z + shifts, self._weights(beliefs.states), np.zeros(0), self._counts(beliefs))

    def why_impossible(self) -> str:
        return why_no_path(self.trellis()[0], self.problem.describe, rows_stand_alone=False)

    def cells_on(self, paths: Ints) -> Ints:
        """[..., steps, V]: the log's cells, with the hidden variables filled in from paths of joint states."""
        cells = np.broadcast_to(self.problem.cells, (*paths.shape, len(self.state.sizes))).copy()
        for v in self.state.hidden:
            cells[..., v] = self.state.state_of[v].take(paths)
        return cells

    def _weights(self, beliefs: Floats) -> list[Floats]:
        weights = []
        for tied, lookup in zip(self.families, self.state.lookups[1], strict=True):
            own, width = beliefs[tied.steps], tied.table.state_count
            sums = np.bincount(_in_rows_of(width, lookup).ravel(), own.ravel(), len(own) * width)
            weights.append(sums.reshape(-1, width).astype(np.float64, copy=False))
        return weights

    def _counts(self, beliefs: Beliefs) -> list[Floats]:
        """A blank emission tells nothing about its table, and is left out."""
        counts = []
        for tied, lookup in zip(self.tables, self.state.lookups[0], strict=True):
            *parents, size = tied.table.shape
            width = size + (tied.column in self.state.childless)
            shares = beliefs.moves if lookup.moves else beliefs.states[tied.steps]
            sums = np.bincount(lookup.each().ravel(), shares.ravel(), math.prod(parents) * width)
            counts.append(sums.reshape(*parents, width)[..., :size].astype(np.float64))
        return counts

    def _probabilities(self, beliefs: Floats) -> Floats:
        variables, cells, state = self.spec.numbered, self.problem.cells, self.state
        shares = np.zeros((state.size, variables.starts[-1]))
        for v in state.hidden:
            shares[np.arange(state.size), variables.starts[v] + state.state_of[v]] = 1.0
        probabilities = beliefs @ shares
        for tied, lookup in zip(self.tables, state.lookups[0], strict=True):
            if tied.column in state.childless:
                blank, size = np.flatnonzero(cells[tied.steps, tied.column] == BLANK), state.sizes[tied.column]
                steps = np.arange(len(cells))[tied.steps][blank]
                own, rows = beliefs.take(steps, axis=0), lookup.entries // (size + 1)
                for column, chances in enumerate(tied.table.reshape(-1, size).T, variables.starts[tied.column]):
                    given_state = chances[rows].take(lookup.context_of[blank], axis=0)
                    probabilities[steps, column] = np.einsum("tk,tk->t", own, given_state)
        for v in range(len(variables)):
            seen = np.flatnonzero(cells[:, v] != BLANK)
            probabilities[seen, variables.starts[v] + cells[seen, v]] = 1.0
        return np.minimum(probabilities, 1.0, out=probabilities)


def _shifted_densities(family: Emissions, values: Floats) -> tuple[Floats, Floats]:
    """Log densities [steps, states] less each step's largest, and those. A wild value then swamps no other term."""
    logs, row_of = family.log_likelihoods(np.ascontiguousarray(values[:, None]))
    logs = logs.take(row_of, axis=0)
    shifts = np.nan_to_num(logs.T.copy().max(axis=0), neginf=0.0)
    logs -= shifts[:, None]
    return logs, shifts


def _in_rows_of(width: int, lookup: Lookup) -> Ints:
    """The entries [steps, K] of a flat table that has a row of this width for each step."""
    return lookup.each() + width * np.arange(len(lookup.context_of))[:, None]
