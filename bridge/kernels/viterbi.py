"""The heaviest path through each sequence of a trellis."""

import math

import numpy as np

from bridge.kernels.factors import Floats, Ints
from bridge.kernels.jit import compiled

#: Scores are brought back to 0 when they stray this far, so that small differences survive long or wild sequences.
DRIFT = 1e3


@compiled
def viterbi(
    log_start: Floats, arrivals: Floats, log_rows: Floats, row_of: Ints, starts: Ints, path: Ints, log_weights: Floats
) -> None:
    """Fill `path` [steps] and each sequence's log weight, which is -inf if it is impossible.

    `arrivals` is the log moves, transposed. The way forward keeps only scores; the way back finds the one argmax
    that it needs at each step.
    """
    size, varying, longest = len(log_start), len(arrivals) > 1, 0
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
                _extend(scores, np.uint64(t - 1), arrivals, np.uint64(first + t if varying else 0), reach)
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
                score = scores[np.uint64(t), i] + (0.0 if last else arrivals[m, after, i])
                origin = i if score > top else origin
                top = _larger(score, top)
            path[first + t] = state = origin
            if last:
                log_weights[n] = offset + top


@compiled(inline=True, allocates=False)
def _extend(scores: Floats, t: np.uint64, arrivals: Floats, m: np.uint64, out: Floats) -> None:
    """out[j] = the largest scores[t, i] + arrivals[m, j, i], for four j at a time."""
    size = len(out)
    for block in range(size // 4):
        j, a, b, c, d = 4 * block, -math.inf, -math.inf, -math.inf, -math.inf
        for i in range(size):
            a = _larger(scores[t, i] + arrivals[m, j, i], a)
            b = _larger(scores[t, i] + arrivals[m, j + 1, i], b)
            c = _larger(scores[t, i] + arrivals[m, j + 2, i], c)
            d = _larger(scores[t, i] + arrivals[m, j + 3, i], d)
        out[j], out[j + 1], out[j + 2], out[j + 3] = a, b, c, d
    for j in range(size - size % 4, size):
        a = -math.inf
        for i in range(size):
            a = _larger(scores[t, i] + arrivals[m, j, i], a)
        out[j] = a


@compiled(inline=True)
def _larger(a: float, b: float) -> float:
    """Unlike `max`, which looks out for NaN, this is one instruction."""
    return a if a > b else b
