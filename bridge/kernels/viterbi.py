"""The heaviest path through each sequence of a trellis."""

import math

import numpy as np

from bridge.kernels.factors import Floats, Ints
from bridge.kernels.jit import compiled

#: Scores are brought back to 0 when they stray this far, so that small differences survive long or wild sequences.
DRIFT = 1e3


@compiled
def viterbi(
    log_start: Floats, log_moves: Floats, log_rows: Floats, row_of: Ints, starts: Ints, path: Ints, log_weights: Floats
) -> None:
    """Fill `path` [steps] and each sequence's log weight, which is -inf if it is impossible.

    The forward pass keeps only scores, so that it vectorizes; the way back finds the one argmax that it needs.
    """
    size, varying, longest = len(log_start), len(log_moves) > 1, 0
    for n in range(len(log_weights)):
        longest = max(longest, starts[n + 1] - starts[n])
    scores, reach = np.empty((longest, size)), np.empty(size)
    for n in range(len(log_weights)):
        first, offset, top, state = starts[n], 0.0, 0.0, 0
        length = starts[n + 1] - first
        for j in range(size):
            reach[j] = log_start[j]
        for t in range(length):
            if t:
                _extend(scores, np.uint64(t - 1), log_moves, np.uint64(first + t if varying else 0), reach)
            r, top = np.uint64(row_of[first + t]), -math.inf
            for j in range(size):
                scores[t, j] = reach[j] + log_rows[r, j]
                top = _larger(scores[t, j], top)
            if DRIFT < abs(top) < math.inf:
                for j in range(size):
                    scores[t, j] = reach[j] + (log_rows[r, j] - top)
                offset += top
        for t in range(length - 1, -1, -1):
            last, origin, top = t == length - 1, 0, -math.inf
            m, after = np.uint64(first + t + 1 if varying else 0), np.uint64(state)
            for i in range(size):
                score = scores[np.uint64(t), i] + (0.0 if last else log_moves[m, i, after])
                origin = i if score > top else origin
                top = _larger(score, top)
            path[first + t] = state = origin
            if last:
                log_weights[n] = offset + top


@compiled(inline=True)
def _extend(scores: Floats, t: np.uint64, log_moves: Floats, m: np.uint64, out: Floats) -> None:
    """out[j] = the largest scores[t, i] + log_moves[m, i, j], four rows at a time."""
    size = len(out)
    for j in range(size):
        out[j] = -math.inf
    for block in range(size // 4):
        i = 4 * block
        a, b, c, d = scores[t, i], scores[t, i + 1], scores[t, i + 2], scores[t, i + 3]
        for j in range(size):
            one = _larger(a + log_moves[m, i, j], b + log_moves[m, i + 1, j])
            other = _larger(c + log_moves[m, i + 2, j], d + log_moves[m, i + 3, j])
            out[j] = _larger(out[j], _larger(one, other))
    for i in range(size - size % 4, size):
        a = scores[t, i]
        for j in range(size):
            out[j] = _larger(out[j], a + log_moves[m, i, j])


@compiled(inline=True)
def _larger(a: float, b: float) -> float:
    """Unlike `max`, which looks out for NaN, this is one instruction."""
    return a if a > b else b
