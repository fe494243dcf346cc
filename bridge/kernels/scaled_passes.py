"""Forward-backward on plain weights, rescaled at each step. It gives up on a sequence rather than lose a path.

An entry of the filtered vector may underflow unnoticed, by at most 1e-300. That is harmless while every entry of
the next prediction is either far larger or a true zero, which is what the forward pass checks.
"""

import math

import numpy as np

from bridge.kernels.factors import Floats, Ints
from bridge.kernels.jit import compiled

SMALLEST_LOG = -690.0
SMALLEST_SAFE = 1e-280


@compiled
def exponentiate(logs: Floats) -> tuple[Floats, Floats]:
    """exp(logs - shift) for [rows, columns], and each row's shift: its largest log."""
    weights, shifts = np.empty(logs.shape), np.empty(len(logs))
    for r in range(len(logs)):
        top = -math.inf
        for j in range(logs.shape[1]):
            top = max(top, logs[r, j])
        shifts[r] = top
        for j in range(logs.shape[1]):
            gap = logs[r, j] - top
            weights[r, j] = math.exp(gap) if gap > SMALLEST_LOG else 0.0
    return weights, shifts


@compiled(reorder=True)
def forward(
    log_start: Floats,
    log_moves: Floats,
    moves: Floats,
    move_shifts: Floats,
    log_rows: Floats,
    rows: Floats,
    row_shifts: Floats,
    row_of: Ints,
    starts: Ints,
    filtered: Floats,
    scales: Floats,
    log_z: Floats,
) -> int:
    """Fill `filtered[t]` = P(state t | steps up to t), `scales[t]` = 1 / its normalizer, and each sequence's log Z.

    Returns the number of sequences that need logs; their log Z is NaN, and their first scale 0.
    """
    size, varying, given_up = len(log_start), len(moves) > 1, 0
    start_shift = -math.inf
    for j in range(size):
        start_shift = max(start_shift, log_start[j])
    start, predicted, possible = np.empty(size), np.empty(size), np.empty(size, dtype=np.bool_)
    for j in range(size):
        start[j] = math.exp(log_start[j] - start_shift)
    for n in range(len(log_z)):
        log_total, product, total, scale, sound = start_shift, 1.0, 1.0, 1.0, True
        first = starts[n]
        for step in range(first, starts[n + 1]):
            t, r, m = np.uint64(step), np.uint64(row_of[step]), np.uint64(step if varying else 0)
            before = np.uint64(step - 1)
            if step == first:
                for j in range(size):
                    predicted[j] = start[j]
            else:
                _advance(filtered, before, moves, m, predicted)
                log_total += move_shifts[m]
            floor, total, faint = SMALLEST_SAFE * scale, 0.0, 0
            for j in range(size):
                faint += predicted[j] < floor
                total += predicted[j] * rows[r, j]
            if faint:
                for j in range(size):
                    if predicted[j] < floor and step == first:
                        sound &= log_start[j] == -math.inf
                    elif predicted[j] < floor:
                        for i in range(size):
                            ruled_out = log_rows[row_of[before], i] == -math.inf or not possible[i]
                            sound &= ruled_out or log_moves[m, i, j] == -math.inf
            if not (sound and total > SMALLEST_SAFE):
                log_total, scales[first], given_up = math.nan, 0.0, given_up + 1
                break
            scales[t] = scale = 1.0 / total
            for j in range(size):
                possible[j] = predicted[j] > 0.0
                filtered[t, j] = predicted[j] * rows[r, j] * scale
            # A log at every step would take longer than all the rest for a few states.
            log_total, product = log_total + row_shifts[r], product * total
            if not 1e-25 < product < 1e25:
                log_total, product = log_total + math.log(product), 1.0
        log_z[n] = log_total + math.log(product)
    return given_up


@compiled(reorder=True)
def backward(
    moves: Floats, rows: Floats, row_of: Ints, starts: Ints, beliefs: Floats, scales: Floats, flows: Floats
) -> None:
    """Turn filtered `beliefs` into smoothed ones, and add P(i then j) / moves[i, j] to `flows` unless it is empty."""
    size, varying = beliefs.shape[1], len(moves) > 1
    ahead, ratio = np.empty(size), np.empty(size)
    for n in range(len(starts) - 1):
        if scales[starts[n]] == 0.0:
            continue
        for j in range(size):
            ahead[j] = 1.0
        for step in range(starts[n + 1] - 1, starts[n] - 1, -1):
            t, r, m = np.uint64(step), np.uint64(row_of[step]), np.uint64(step if varying else 0)
            scale = scales[t]
            for j in range(size):
                # Left alone, the weight ahead of a state that cannot be reached could overflow.
                ratio[j] = (rows[r, j] * scale if beliefs[t, j] > 0.0 else 0.0) * ahead[j]
                beliefs[t, j] = min(beliefs[t, j] * ahead[j], 1.0)
            if step == starts[n]:
                break
            _retreat(moves, m, ratio, ahead)
            if len(flows):
                for i in range(size):
                    weight = beliefs[np.uint64(step - 1), i]
                    for j in range(size):
                        flows[m, i, j] += weight * ratio[j]


@compiled(inline=True, reorder=True)
def _advance(vectors: Floats, t: np.uint64, moves: Floats, m: np.uint64, out: Floats) -> None:
    """out = vectors[t] @ moves[m], four rows at a time."""
    size = len(out)
    for j in range(size):
        out[j] = 0.0
    for block in range(size // 4):
        i = 4 * block
        a, b, c, d = vectors[t, i], vectors[t, i + 1], vectors[t, i + 2], vectors[t, i + 3]
        for j in range(size):
            out[j] += a * moves[m, i, j] + b * moves[m, i + 1, j] + c * moves[m, i + 2, j] + d * moves[m, i + 3, j]
    for i in range(size - size % 4, size):
        a = vectors[t, i]
        for j in range(size):
            out[j] += a * moves[m, i, j]


@compiled(inline=True, reorder=True)
def _retreat(moves: Floats, m: np.uint64, vector: Floats, out: Floats) -> None:
    """out = moves[m] @ vector."""
    size = len(out)
    for i in range(size):
        a = 0.0
        for j in range(size):
            a += moves[m, i, j] * vector[j]
        out[i] = a
