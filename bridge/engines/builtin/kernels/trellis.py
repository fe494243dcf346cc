"""Sequences of steps with log weights on states and on moves: what every kernel on a chain reads."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

#: Anything smaller becomes 0, which keeps clear of slow subnormal numbers.
SMALLEST_LOG = -690.0

# Adding this to a double rounds it to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
# log 2, in a part whose multiples are exact and the rest.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = np.array([1 / math.factorial(n) for n in range(13, -1, -1)])


class LogTables:
    """A stack of tables of log weights, and the same as plain weights once a kernel asks for them."""

    def __init__(self, logs: Floats) -> None:
        self.logs = logs

    @cached_property
    def scaled(self) -> tuple[Floats, Floats]:
        """exp(logs - shift), and each table's shift: its largest log."""
        return exponentiate(self.logs)

    @cached_property
    def transposed(self) -> "LogTables":
        return LogTables(self.logs.transpose(0, 2, 1).copy())


class Trellis(NamedTuple):
    """log weight(path) = log_start[path_0] + sum of moves[path_t-1, path_t] + sum of rows[row_of[t], path_t].

    Sequence n owns the steps `starts[n]:starts[n + 1]`, at least one. `rows` is [rows, K]; steps that show the
    same symbol share a row. `moves` is [tables, K, K]. If it holds several, `moves[move_of[t]]` leads into step t.
    """

    log_start: Floats
    moves: LogTables
    rows: LogTables
    row_of: Ints
    starts: Ints
    move_of: Ints = np.zeros(0, dtype=np.int64)


def exponentiate(logs: Floats) -> tuple[Floats, Floats]:
    """exp(logs - shift) for a stack of tables, and each table's shift: its largest log."""
    weights, shifts = np.empty(logs.shape), np.empty(len(logs))
    _exponentiate(logs.reshape(len(logs), -1), weights.ravel(), shifts)
    return weights, shifts


def _exponentiate_in_numpy(logs: Floats, weights: Floats, shifts: Floats) -> None:
    np.subtract(logs, logs.max(axis=1, out=shifts)[:, None], out=weights.reshape(logs.shape))
    kept = weights > SMALLEST_LOG
    np.exp(weights, out=weights)
    weights[~kept] = 0.0


@compiled(
    work=lambda logs, *outputs: 10 + len(logs) / 20 + logs.size / 200, in_numpy=_exponentiate_in_numpy, allocates=False
)
def _exponentiate(logs: Floats, weights: Floats, shifts: Floats) -> None:
    count, width = logs.shape
    for r in range(count):
        top = -math.inf
        for j in range(width):
            top = logs[r, j] if logs[r, j] > top else top
        shifts[r] = top
        for j in range(width):
            weights[np.uint64(r * width + j)] = logs[r, j] - top
    # exp(x) = 2 ** k * exp(x - k log 2). Spelt out, it vectorizes; calls to the C library took a third of smoothing.
    for i in range(len(weights)):
        x = weights[i]
        rounded = x * (1 / _LOG_2_HIGH) + _ROUNDER
        k = rounded - _ROUNDER
        rest, series = x - k * _LOG_2_HIGH - k * _LOG_2_LOW, 0.0
        for n in range(len(_TAYLOR)):
            series = series * rest + _TAYLOR[n]
        power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        weights[i] = series * power if x > SMALLEST_LOG else 0.0
