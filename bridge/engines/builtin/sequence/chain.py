"""The chain: one sequence of steps that share their states. HMMs, Markov chains and chain CRFs lower to it."""

from collections.abc import Callable
from typing import cast

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.emissions import Categorical
from bridge.engines.builtin.kernels.feature_sums import product
from bridge.engines.builtin.kernels.forward_backward import log_filtered
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.models.crf import CRF, CRFProblem
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.hmm import HMM, HMMProblem
from bridge.models.sequences import ChainProblem

#: The time that forward-backward takes for one pair of states at one step, to within a factor of about three.
SECONDS_PER_MOVE = 4e-10

#: With fewer pairs of states over all steps, the check on limits would take a good part of the time.
SURELY_SMALL = 100_000


def why_impossible(problem: ChainProblem) -> str:
    return why_no_path(trellis_of(problem), problem.describe, rows_stand_alone=True)


def why_no_path(trellis: Trellis, describe: Callable[[int], str], rows_stand_alone: bool) -> str:
    """Name the first step that cannot happen. `describe(step)` says what is known there, as in "step 2 = home".

    Rows do not stand alone if they depend on what was seen at the step before.
    """
    step = int(np.argmin(log_filtered(trellis).max(axis=1) > -np.inf))
    if rows_stand_alone and trellis.rows.logs[trellis.row_of[step]].max() == -np.inf:
        cause = "has probability zero, whatever the other steps are"
    else:
        cause = "cannot follow the steps before it" if step else "cannot begin a sequence"
    return f"The evidence is impossible: {describe(step)} {cause}. Correct it, or mark it missing with None."


def require_room(problem: ChainProblem, limits: Limits = DEFAULT_LIMITS, draws: int = 0) -> None:
    """Refuse a job that would pass a limit, before its trellis is made. `draws` counts the sequences to be drawn."""
    steps, size = problem.starts.item(-1), len(problem.spec.codes.listed)
    if limits is DEFAULT_LIMITS and (steps + 5) * (size + 2) ** 2 < SURELY_SMALL and not draws:
        return
    # Besides the beliefs, a step may have a row of log weights of its own, the same as plain weights, and a copy.
    if isinstance(problem, HMMProblem):
        emissions = problem.spec.emissions
        rows = (1 if type(emissions) is Categorical else 4) + (0 if problem.pins is None else 4)
        per_step = rows * size + (draws and 2 * size + draws * (4 + 4 * emissions.width))
    else:
        has_own_moves = bool(cast(CRF, problem.spec).transition_features)
        per_step = 4 * size + (draws and size + 4 * draws) + 6 * size**2 * has_own_moves
    require_limits(steps, size, steps * (per_step + 4) + 5 * size**2, limits)


def require_limits(steps: int, size: int, numbers: int, limits: Limits) -> None:
    """Refuse a pass over steps of `size` states that holds so many `numbers`, if it would pass a limit."""
    what = f"The tables for {steps:,} steps of {size:,} states"
    limits.require_memory(8 * numbers, what, "Work on fewer steps or draws at a time.")
    advice = "Work on fewer steps at a time, or raise time_limit."
    limits.require_time(SECONDS_PER_MOVE * steps * size * size, f"{steps:,} steps of {size:,} states need", advice)


def trellis_of(problem: ChainProblem) -> Trellis:
    if isinstance(problem, HMMProblem):
        return hmm_trellis(problem.spec, problem)
    return _crf_trellis(cast(CRFProblem, problem))


def _crf_trellis(problem: CRFProblem) -> Trellis:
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
    steps = np.arange(len(rows))
    return Trellis(log_start, moves, LogTables(rows), steps, problem.starts, steps)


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
