"""The chain: one sequence of steps that share their states. HMMs, Markov chains and chain CRFs lower to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated, log_of
from bridge.core.codes import Codes
from bridge.core.names import Name, Names
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.factors import pack
from bridge.engines.builtin.kernels.feature_products import product
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.models.crf import CRF, CRFProblem
from bridge.models.emissions import Categorical
from bridge.models.evidence import Finding
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.hmm import HMM, HMMProblem
from bridge.models.sequences import ChainProblem
from bridge.models.variables import Steps, steps_of


@dataclass(eq=False)
class Chain:
    """`trellis` holds one sequence. `describe(step)` says in words what is known there, as in "step 2 = home".

    In a `directed` chain the start and each row of moves are distributions, and the rows are likelihoods.
    """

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

    @cached_property
    def unrolled(self) -> FactorGraph:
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


def chain_of(problem: ChainProblem) -> Chain:
    return Chain(problem.spec.codes, trellis_of(problem), problem.describe, isinstance(problem, HMMProblem))


def trellis_of(problem: ChainProblem) -> Trellis:
    if isinstance(problem, HMMProblem):
        return hmm_trellis(problem.spec, problem)
    assert isinstance(problem, CRFProblem)
    crf = problem.spec
    log_start, moves = crf.derived(_crf_dynamics)
    if problem.features is None:
        rows = np.zeros((problem.starts[-1], len(crf.labels)))
    else:
        rows = product(*problem.features, crf.table)
    if problem.function_values is not None:
        status, pairs = problem.function_values
        rows += weighted_sum(status, weights_of(crf.status_features))
        if crf.transition_features:
            moves = LogTables(crf.transitions + weighted_sum(pairs, weights_of(crf.transition_features)))
    return Trellis(log_start, moves, LogTables(rows), np.arange(len(rows)), problem.starts)


def hmm_trellis(hmm: HMM, problem: HMMProblem) -> Trellis:
    """The problem's sequences under any HMM that has the same states and reads the same observations."""
    logs, row_of = hmm.emissions.log_likelihoods(problem.values)
    rows = hmm.emissions.derived(_symbol_rows) if type(hmm.emissions) is Categorical else LogTables(logs)
    if problem.pins is not None:
        rows, row_of = pinned(rows, row_of, problem.pins)
    return Trellis(*hmm.derived(_hmm_dynamics), rows, row_of, problem.starts)


def _symbol_rows(emissions: Categorical) -> LogTables:
    return LogTables(emissions.log_likelihoods(np.zeros(0, np.int64))[0])


def _hmm_dynamics(hmm: HMM) -> tuple[Floats, LogTables]:
    return log_of(hmm.start), LogTables(log_of(hmm.transitions[None]))


def _crf_dynamics(crf: CRF) -> tuple[Floats, LogTables]:
    return np.zeros(len(crf.labels)), LogTables(crf.transitions[None].copy())


def pinned(rows: LogTables, row_of: Ints, pins: Ints) -> tuple[LogTables, Ints]:
    """Give each step whose pin is below K a row of its own, in which the other states have weight zero."""
    size = rows.logs.shape[1]
    steps = np.flatnonzero(pins < size)
    extra = np.where(pins[steps, None] == np.arange(size), rows.logs[row_of[steps]], -np.inf)
    row_of = row_of.copy()
    row_of[steps] = len(rows.logs) + np.arange(len(steps))
    return LogTables(np.concatenate([rows.logs, extra])), row_of
