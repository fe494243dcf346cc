"""The heaviest path through each sequence of a trellis."""

import math
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

#: Scores are brought back to 0 when they stray this far, so that small differences survive long or wild sequences.
DRIFT = 1e3


@compiled
def viterbi(
    log_start: Floats,
    arrivals: Floats,
    move_of: Ints,
    log_rows: Floats,
    row_of: Ints,
    starts: Ints,
    path: Ints,
    log_weights: Floats,
) -> None:
    """Fill `path` [steps] and each sequence's log weight, which is -inf if it is impossible.

    `arrivals` is the log moves, transposed. Indices are unsigned, which saves a test for negative ones.
    """
    size, varying, longest = len(log_start), len(arrivals) > 1, 0
    for n in range(len(log_weights)):
        longest = max(longest, starts[n + 1] - starts[n])
    origins, scores, reach = np.empty((longest, size), dtype=np.uint32), np.empty(size), np.empty(size)
    for n in range(len(log_weights)):
        first, length, offset = starts[n], starts[n + 1] - starts[n], 0.0
        for j in range(size):
            reach[j] = log_start[j]
        for t in range(length):
            if t:
                _extend(scores, arrivals, np.uint64(move_of[first + t] if varying else 0), reach, origins, np.uint64(t))
            r, top = np.uint64(row_of[np.uint64(first + t)]), -math.inf
            for j in range(size):
                scores[j] = reach[j] + log_rows[r, j]
                top = scores[j] if scores[j] > top else top
            if DRIFT < abs(top) < math.inf:
                for j in range(size):
                    scores[j] = reach[j] + (log_rows[r, j] - top)
                offset += top
        top, last = -math.inf, 0
        for j in range(size):
            top, last = _better(scores[j], j, top, last)
        log_weights[n], state = offset + top, np.uint64(last)
        for t in range(length - 1, 0, -1):
            path[np.uint64(first + t)] = state
            state = np.uint64(origins[np.uint64(t), state])
        path[first] = state


@compiled(inline=True, allocates=False)
def _extend(scores: Floats, arrivals: Floats, m: np.uint64, reach: Floats, origins: Any, t: np.uint64) -> None:
    """reach[j] = the largest scores[i] + arrivals[m, j, i], and origins[t, j] = that i; for four j at a time."""
    size = len(scores)
    for block in range(size // 4):
        j = 4 * block
        a = b = c = d = -math.inf
        of_a = of_b = of_c = of_d = 0
        for i in range(size):
            a, of_a = _better(scores[i] + arrivals[m, j, i], i, a, of_a)
            b, of_b = _better(scores[i] + arrivals[m, j + 1, i], i, b, of_b)
            c, of_c = _better(scores[i] + arrivals[m, j + 2, i], i, c, of_c)
            d, of_d = _better(scores[i] + arrivals[m, j + 3, i], i, d, of_d)
        reach[j], reach[j + 1], reach[j + 2], reach[j + 3] = a, b, c, d
        origins[t, j], origins[t, j + 1], origins[t, j + 2], origins[t, j + 3] = of_a, of_b, of_c, of_d
    for rest in range(size % 4):
        k, a, of_a = np.uint64(size - 1 - rest), -math.inf, 0
        for i in range(size):
            a, of_a = _better(scores[i] + arrivals[m, k, i], i, a, of_a)
        reach[k], origins[t, k] = a, of_a


@compiled(inline=True, allocates=False)
def _better(score: float, state: int, best: float, best_state: int) -> tuple[float, int]:
    """The higher score and its state, with no branch to mispredict."""
    return score if score > best else best, best_state + (state - best_state) * (score > best)
