"""Inference on a trellis: the one set of functions behind HMMs, CRFs, EM and the gradients for PyMC."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints, log_of
from bridge.engines.builtin.kernels import log_passes, scaled_passes
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.kernels.viterbi import viterbi

_NO_COUNTS = np.zeros((0, 0, 0))


class Beliefs(NamedTuple):
    """`states` [steps, K], each sequence's `log_z`, and the expected counts of `moves`, shaped as the trellis's.

    An impossible sequence has log Z = -inf, and zeros for beliefs.
    """

    states: Floats
    log_z: Floats
    moves: Floats = _NO_COUNTS


def log_totals(trellis: Trellis) -> Floats:
    """Each sequence's log Z."""
    return _forward(trellis, keep=False)[2]


def filtered(trellis: Trellis) -> Beliefs:
    """P(state t | steps up to t)."""
    beliefs, _, log_z, in_logs = _forward(trellis)
    for n in in_logs:
        span = beliefs[trellis.starts[n] : trellis.starts[n + 1]]
        np.exp(span, out=span)
    return Beliefs(beliefs, log_z)


def smoothed(trellis: Trellis, count_moves: bool = False) -> Beliefs:
    """P(state t | the whole sequence). These and the counts are the gradient of log Z in the log weights."""
    _, moves, rows, row_of, starts, move_of = trellis
    beliefs, scales, log_z, in_logs = _forward(trellis)
    counts = np.zeros(moves.logs.shape) if count_moves else _NO_COUNTS
    scaled_passes.backward(
        beliefs.shape[1], len(row_of), moves.scaled[0], move_of, rows.scaled[0], row_of, starts, beliefs, scales, counts
    )
    if count_moves:
        counts *= moves.scaled[0]
    for n in in_logs:
        if log_z[n] == -np.inf:
            beliefs[starts[n] : starts[n + 1]] = 0.0
        else:
            log_passes.backward(moves.logs, move_of, starts[n], starts[n + 1], beliefs, counts)
    return Beliefs(beliefs, log_z, counts)


def log_filtered(trellis: Trellis) -> Floats:
    """log P(state t | steps up to t) for a single sequence; all -inf from its first impossible step on."""
    beliefs, _, _, in_logs = _forward(trellis)
    return beliefs if in_logs else log_of(beliefs)


def drawn_paths(trellis: Trellis, count: int, rng: np.random.Generator) -> Ints | None:
    """[count, steps] independent paths from the posterior of a single sequence, or None if it is impossible."""
    beliefs = log_filtered(trellis)
    if beliefs[-1].max() == -np.inf:
        return None
    return log_passes.draw(trellis.moves.logs, trellis.move_of, beliefs, rng.random((len(beliefs), count)))


def heaviest_paths(trellis: Trellis) -> tuple[Ints, Floats]:
    """The state at each step, and each sequence's log weight."""
    log_start, moves, rows, row_of, starts, move_of = trellis
    size = len(log_start)
    path: NDArray[Any] = np.empty(len(row_of), np.uint16 if size <= 2**16 else np.uint32)
    log_weights = np.empty(len(starts) - 1)
    viterbi(size, len(row_of), log_start, moves.logs, move_of, rows.logs, row_of, starts, path, log_weights)
    return path, log_weights


def _forward(trellis: Trellis, keep: bool = True) -> tuple[Floats, Floats, Floats, list[int]]:
    """Filtered beliefs, their scales, log Z, and the sequences whose beliefs had to be left as logs.

    The first scale of such a sequence is 0. Without `keep`, the beliefs and scales are of no use.
    """
    log_start, moves, rows, row_of, starts, move_of = trellis
    size, kept = len(log_start), len(row_of) if keep else 1
    beliefs, scales, log_z = np.empty((kept, size)), np.empty(kept), np.empty(len(starts) - 1)
    inputs = log_start, moves.logs, *moves.transposed.scaled, move_of, rows.logs, *rows.scaled, row_of, starts
    if not scaled_passes.forward(size, len(row_of), *inputs, beliefs, scales, log_z):
        return beliefs, scales, log_z, []
    if not keep:
        beliefs, scales = np.empty((len(row_of), size)), np.empty(len(row_of))
    in_logs = np.flatnonzero(np.isnan(log_z)).tolist()
    for n in in_logs:
        first, end = starts[n], starts[n + 1]
        log_z[n] = log_passes.forward(log_start, moves.logs, move_of, rows.logs, row_of, first, end, beliefs)
        scales[first] = 0.0
    return beliefs, scales, log_z, in_logs
