"""The chain: one sequence of steps that share their states. HMMs, Markov chains and chain CRFs lower to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bridge.core.arrays import concatenated
from bridge.core.codes import Codes
from bridge.core.names import Name, Names
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.form import Form
from bridge.engines.builtin.kernels.factors import pack
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.models.evidence import Finding
from bridge.models.variables import Steps

# Many short sequences have few lengths between them.
steps_of = lru_cache(maxsize=256)(Steps)


@dataclass(eq=False)
class Chain(Form):
    """`trellis` holds one sequence. `describe(step)` says in words what is known there, as in "step 2 = home".

    In a `directed` chain the start and each row of moves are distributions, and the rows are likelihoods.
    """

    kinds = ("chain",)

    codes: Codes
    trellis: Trellis
    describe: Callable[[int], str]
    directed: bool

    @property
    def states(self) -> tuple[Name, ...]:
        return self.codes.listed

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of steps and of states."""
        return len(self.trellis.row_of), len(self.codes.listed)

    @property
    def variables(self) -> Steps:
        return steps_of(len(self.trellis.row_of), self.states)

    @property
    def names(self) -> Names:
        return self.variables.names

    def as_graph(self) -> FactorGraph:
        return self._unrolled

    @cached_property
    def _unrolled(self) -> FactorGraph:
        """A factor for the start and one for each move; a finding for each step whose row says anything."""
        log_start, moves, rows, row_of, _ = self.trellis
        count, size = self.shape
        scopes = [[0], *([t - 1, t] for t in range(1, count))]
        tables = concatenated([log_start, np.broadcast_to(moves.logs, (count, size, size))[1:]])
        logs = rows.logs[row_of]
        findings = tuple(Finding(t, logs[t], self.describe(t)) for t in np.flatnonzero(logs.any(axis=1)).tolist())
        return FactorGraph(self.variables, pack(self.variables.sizes, scopes, tables), self.directed, findings)

    def why_impossible(self) -> str:
        from bridge.engines.builtin.kernels.forward_backward import log_filtered

        step = int(np.argmin(log_filtered(self.trellis).max(axis=1) > -np.inf))
        if self.trellis.rows.logs[self.trellis.row_of[step]].max() == -np.inf:
            cause = "has probability zero, whatever the other steps are"
        else:
            cause = "cannot follow the steps before it" if step else "cannot begin a sequence"
        return f"The evidence is impossible: {self.describe(step)} {cause}. Correct it, or mark it missing with None."
