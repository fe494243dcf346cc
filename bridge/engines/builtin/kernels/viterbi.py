"""The heaviest path through each sequence of a trellis."""

import math
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

#: Scores are brought back to 0 when they stray this far, so that small differences survive long or wild sequences.
DRIFT = 1e3

#: From this many states on, a loop along a row of moves is long enough to gain from vector instructions.
LONG_ROW = 12


def _work(size: int, steps: int, *arguments: Any) -> float:
    return steps * (6 + size / 2 + size**2 / (2 if size < LONG_ROW else 400))


@compiled(work=_work)
def viterbi(size: int, steps: int, *arguments: Any) -> None:
    """As `_viterbi`. The length of a tuple is part of its type, so the compiler unrolls the loops over those states."""
    if size == 2:
        _viterbi((0, 1), *arguments)
    elif size == 3:
        _viterbi((0, 1, 2), *arguments)
    else:
        _viterbi(range(size), *arguments)


@compiled
def _viterbi(
    states: Sized,
    log_start: Floats,
    moves: Floats,
    move_of: Ints,
    log_rows: Floats,
    row_of: Ints,
    starts: Ints,
    path: NDArray[np.integer],
    log_weights: Floats,
) -> None:
    """Fill `path` [steps] and each sequence's log weight, which is -inf if it is impossible.

    Indices are unsigned, which saves a test for negative ones.
    """
    size, varying, longest = len(states), len(moves) > 1, 0
    for n in range(len(log_weights)):
        longest = max(longest, starts[n + 1] - starts[n])
    origins = np.empty((longest, size), path.dtype)
    # With both in one array, the compiler sees that they do not overlap, and keeps a few scores in registers.
    room, came = np.empty(2 * size), np.zeros(size, dtype=np.int64)
    scores, reach = room[:size], room[size:]
    for n in range(len(log_weights)):
        first, length, offset = starts[n], starts[n + 1] - starts[n], 0.0
        for j in range(size):
            reach[j] = log_start[j]
        for t in range(length):
            m = np.uint64(move_of[first + t] if varying else 0)
            if t and size < LONG_ROW:
                _extend_by_columns(states, scores, moves, m, reach, origins, np.uint64(t))
            elif t:
                _extend_by_rows(scores, moves, m, reach, came)
                for j in range(size):
                    origins[np.uint64(t), j] = came[j]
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
def _extend_by_columns(
    states: Sized,
    scores: Floats,
    moves: Floats,
    m: np.uint64,
    reach: Floats,
    origins: NDArray[np.integer],
    t: np.uint64,
) -> None:
    """reach[j] = the largest scores[i] + moves[m, i, j], and origins[t, j] = that i; for four j at a time."""
    size = len(states)
    for block in range(size // 4):
        j = 4 * block
        a = b = c = d = -math.inf
        of_a = of_b = of_c = of_d = 0
        for i in range(size):
            a, of_a = _better(scores[i] + moves[m, i, j], i, a, of_a)
            b, of_b = _better(scores[i] + moves[m, i, j + 1], i, b, of_b)
            c, of_c = _better(scores[i] + moves[m, i, j + 2], i, c, of_c)
            d, of_d = _better(scores[i] + moves[m, i, j + 3], i, d, of_d)
        reach[j], reach[j + 1], reach[j + 2], reach[j + 3] = a, b, c, d
        origins[t, j], origins[t, j + 1], origins[t, j + 2], origins[t, j + 3] = of_a, of_b, of_c, of_d
    if size % 4 == 1:
        k, a, of_a = np.uint64(size - 1), -math.inf, 0
        for i in range(size):
            a, of_a = _better(scores[i] + moves[m, i, k], i, a, of_a)
        reach[k], origins[t, k] = a, of_a
    elif size % 4:  # the last three, of which two may be the same
        k, p, q = np.uint64(size - size % 4), np.uint64(size - 2), np.uint64(size - 1)
        a = b = c = -math.inf
        of_a = of_b = of_c = 0
        for i in range(size):
            a, of_a = _better(scores[i] + moves[m, i, k], i, a, of_a)
            b, of_b = _better(scores[i] + moves[m, i, p], i, b, of_b)
            c, of_c = _better(scores[i] + moves[m, i, q], i, c, of_c)
        origins[t, k], origins[t, p], origins[t, q] = of_a, of_b, of_c
        reach[k], reach[p], reach[q] = a, b, c


def _extend_by_rows_in_numpy(scores: Floats, moves: Floats, m: int, reach: Floats, came: Ints) -> None:
    arrivals = scores[:, None] + moves[m]
    arrivals.max(axis=0, out=reach)
    arrivals.argmax(axis=0, out=came)


@compiled(in_numpy=_extend_by_rows_in_numpy, inline=True, allocates=False)
def _extend_by_rows(scores: Floats, moves: Floats, m: np.uint64, reach: Floats, came: Ints) -> None:
    """The same, with the origins in `came`; for four i at a time. The last four may overlap the ones before."""
    size = len(scores)
    for block in range((size + 3) // 4):
        i = max(min(4 * block, size - 4), 0)
        a, b, c, d = scores[i], scores[i + 1], scores[i + 2], scores[i + 3]
        for j in range(size):
            best, origin = _better(a + moves[m, i, j], i, reach[j] if block else -math.inf, came[j])
            best, origin = _better(b + moves[m, i + 1, j], i + 1, best, origin)
            best, origin = _better(c + moves[m, i + 2, j], i + 2, best, origin)
            reach[j], came[j] = _better(d + moves[m, i + 3, j], i + 3, best, origin)


@compiled(inline=True, allocates=False)
def _better(score: float, state: int, best: float, best_state: int) -> tuple[float, int]:
    """The higher score and its state, with no branch to mispredict."""
    return score if score > best else best, best_state + (state - best_state) * (score > best)
