"""Forward-backward in logs, for the sequences whose weights span too much for `scaled_passes`."""

import math

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

#: A term this far below the largest cannot change a sum of doubles.
NEGLIGIBLE = -45.0


def _work(log_moves: Floats, steps: int) -> float:
    return 1.5 * steps * (log_moves.shape[1] + 1) ** 2


@compiled(work=lambda _start, moves, _of, _rows, _row_of, first, end, _out: _work(moves, end - first))
def forward(
    log_start: Floats,
    log_moves: Floats,
    move_of: Ints,
    log_rows: Floats,
    row_of: Ints,
    first: int,
    end: int,
    log_filtered: Floats,
) -> float:
    """Fill `log_filtered[first:end]` and return log Z. From the first impossible step on, all is -inf."""
    size, log_z = len(log_start), 0.0
    terms = np.empty(size)
    for t in range(first, end):
        m, shift = move_of[t] if len(log_moves) > 1 else 0, -math.inf
        for j in range(size):
            shift = max(shift, log_rows[row_of[t], j])
        for j in range(size):
            if t == first:
                predicted = log_start[j]
            else:
                for i in range(size):
                    terms[i] = log_filtered[t - 1, i] + log_moves[m, i, j]
                predicted = _log_sum(terms)
            log_filtered[t, j] = predicted + (log_rows[row_of[t], j] - shift) if shift > -math.inf else shift
        total = _log_sum(log_filtered[t])
        log_z += total + shift
        if total > -math.inf:
            for j in range(size):
                log_filtered[t, j] -= total
    return log_z


@compiled(work=lambda moves, _of, first, end, *outputs: _work(moves, end - first))
def backward(log_moves: Floats, move_of: Ints, first: int, end: int, beliefs: Floats, counts: Floats) -> None:
    """Turn log filtered `beliefs` into smoothed probabilities, and add P(i then j) to `counts` unless it is empty.

    P(i at t - 1, j at t) = smoothed[t, j] * P(i | j), where P(i | j) is proportional to filtered[t - 1, i] * move.
    """
    size = beliefs.shape[1]
    terms, smoothed = np.empty(size), np.empty(size)
    for j in range(size):
        beliefs[end - 1, j] = math.exp(beliefs[end - 1, j])
    for t in range(end - 1, first, -1):
        m = move_of[t] if len(log_moves) > 1 else 0
        for i in range(size):
            smoothed[i] = 0.0
        for j in range(size):
            if beliefs[t, j] > 0.0:
                share = beliefs[t, j] / _origins(beliefs, t - 1, log_moves, m, j, terms)
                for i in range(size):
                    smoothed[i] += share * terms[i]
                    if len(counts):
                        counts[m, i, j] += share * terms[i]
        for i in range(size):
            beliefs[t - 1, i] = min(smoothed[i], 1.0)


@compiled(
    work=lambda moves, _of, logs, uniforms: logs.size * (uniforms.shape[1] / 2 + min(logs.shape[1], uniforms.shape[1]))
)
def draw(log_moves: Floats, move_of: Ints, log_filtered: Floats, uniforms: Floats) -> Ints:
    """[count, steps] paths of one sequence, drawn backwards from `uniforms` [steps, count] in [0, 1)."""
    (steps, size), count = log_filtered.shape, uniforms.shape[1]
    paths = np.empty((count, steps), dtype=np.int64)
    no_move, weights, totals = np.zeros((1, size, 1)), np.empty((size, size)), np.empty(size)
    for t in range(steps - 1, -1, -1):
        last = t == steps - 1
        tables, m = no_move if last else log_moves, move_of[t + 1] if len(log_moves) > 1 and not last else 0
        for j in range(size):
            totals[j] = 0.0
        for n in range(count):
            j = 0 if last else paths[n, t + 1]
            if totals[j] == 0.0:
                totals[j] = _origins(log_filtered, t, tables, m, j, weights[j])
            target, reached, i = uniforms[t, n] * totals[j], weights[j, 0], 0
            while reached <= target and i < size - 1:
                i += 1
                reached += weights[j, i]
            paths[n, t] = i
    return paths


@compiled(inline=True)
def _origins(log_filtered: Floats, t: int, log_moves: Floats, m: int, j: int, weights: Floats) -> float:
    """Fill `weights` in proportion to P(state i at t | state j next), and return their sum."""
    top, total = -math.inf, 0.0
    for i in range(len(weights)):
        weights[i] = log_filtered[t, i] + log_moves[m, i, j]
        top = max(top, weights[i])
    for i in range(len(weights)):
        weights[i] = math.exp(weights[i] - top) if weights[i] - top > -700.0 else 0.0
        total += weights[i]
    return total


@compiled(inline=True)
def _log_sum(logs: Floats) -> float:
    top, total = -math.inf, 0.0
    for i in range(len(logs)):
        top = max(top, logs[i])
    for i in range(len(logs)):
        if logs[i] - top > NEGLIGIBLE:
            total += math.exp(logs[i] - top)
    return top + math.log(total) if total > 1.0 else top
