"""Sequences of steps with log weights on states and on moves: what every kernel on a chain reads."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.kernels.exponential import exponentiate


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
