"""A target's distribution with each finding of a sequence left out, in time linear in the steps.

A finding enters only the row of its own step. So one pass forwards and one backwards give the weight of everything but
a step's row, and leaving the finding out only swaps that row. This is done for each state of the target side by side.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bridge.answers.impacts import Impacts
from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.errors import ImpossibleEvidence
from bridge.core.limits import Limits
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.sequence.chain import require_room, trellis_of
from bridge.models.sequences import ChainProblem

#: The time of both passes, for each step and for each sum of two logs.
SECONDS_PER_STEP, SECONDS_PER_SUM = 2e-5, 5e-8


def impacts(problem: ChainProblem, target: int, limits: Limits) -> Impacts:
    require_room(problem, limits)
    trellis = trellis_of(problem)
    rows = trellis.rows.logs[trellis.row_of]
    size = rows.shape[1]
    require_limits(len(rows), size, size, limits)
    pins = np.zeros((len(rows), size, size))
    pins[target] = log_of(np.eye(size))
    passes, steps = Surroundings(trellis, pins + rows[:, None]), np.flatnonzero(rows.any(axis=1))
    return Impacts([problem.names[t] for t in steps.tolist()], passes.with_all, passes.swapping(steps, pins))


def require_limits(steps: int, size: int, target_states: int, limits: Limits) -> None:
    what, advice = f"The findings of {steps:,} steps", "Use a shorter sequence."
    limits.require_memory(64.0 * target_states * size * (steps + size), what, advice)
    seconds = steps * (SECONDS_PER_STEP + SECONDS_PER_SUM * target_states * size**2)
    limits.require_time(seconds, f"{what} need", f"{advice} Or raise time_limit.")


class Surroundings:
    """`rows[step, state of the target, state]` replace those of the trellis. They hold the target at each state."""

    def __init__(self, trellis: Trellis, rows: Floats) -> None:
        rows, logs = _shifted(rows), trellis.moves.logs
        moves = [logs[m] for m in trellis.move_of[1:]] if len(logs) > 1 else [logs[0]] * (len(rows) - 1)
        before = list(_messages(trellis.log_start, rows, moves))
        after = list(_messages(np.zeros(rows.shape[2]), rows[::-1], (table.T for table in reversed(moves))))
        self.logs = np.add(before, after[::-1])
        self.with_all = self.swapping(np.zeros(1, dtype=np.int64), rows)[0]

    def swapping(self, steps: Ints, rows: Floats) -> Floats:
        """[step, state of the target]: its distribution if that step alone takes its row from these."""
        logs = np.logaddexp.reduce(_shifted(self.logs[steps] + _shifted(rows[steps])), axis=2)
        return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))


def _messages(first: Floats, rows: Floats, moves: Iterable[Floats]) -> Iterator[Floats]:
    """For each step, the log weight [state of the target, state] of all before it, up to a constant."""
    message = np.broadcast_to(first, rows.shape[1:])
    yield message
    for row, table in zip(rows, moves, strict=False):
        message = _shifted(np.logaddexp.reduce((message + row)[:, :, None] + table, axis=1))
        yield message


def _shifted(logs: Floats) -> Floats:
    """Less the largest over the last two axes, so that a wild reading swamps no other term."""
    largest = logs.max(axis=(-2, -1), keepdims=True)
    if largest.min(initial=0) == -np.inf:
        raise ImpossibleEvidence
    return logs - largest
