"""Forward-backward on plain weights, rescaled at each step. It gives up on a sequence rather than lose a path.

An entry of the filtered vector may underflow unnoticed, by at most 1e-300. That is harmless while every entry of
the next prediction is either far larger or a true zero, which is what the forward pass checks.
"""

import math
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

SMALLEST_SAFE = 1e-280
RUN = 80


def _work(size: int, steps: int, *arguments: Any) -> float:
    return steps * (4 + size + size**2 / 1000)


@compiled(work=_work, reorder=True)
def forward(size: int, steps: int, *arguments: Any) -> int:
    """As `_forward`. Where the number of states is a small constant, the compiler unrolls the loops over them."""
    if size == 2:
        return _forward(np.int64(2), *arguments)
    if size == 3:
        return _forward(np.int64(3), *arguments)
    return _forward(size, *arguments)


@compiled(inline=True, reorder=True)
def _forward(
    size: int | np.int64,
    log_start: Floats,
    log_moves: Floats,
    arrivals: Floats,
    move_shifts: Floats,
    move_of: Ints,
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

    If they have one row, they keep only the last step. `arrivals` is the scaled moves, transposed. Returns the number
    of sequences that need logs; their log Z is NaN.
    """
    varying, given_up = len(arrivals) > 1, 0
    start_shift = -math.inf
    for j in range(size):
        start_shift = max(start_shift, log_start[j])
    start, predicted, possible = np.empty(size), np.empty(size), np.empty(size, dtype=np.bool_)
    # The next prediction starts from the weights before they are normalized, so it need not wait for the division.
    joint = np.empty((1, size))
    for j in range(size):
        start[j] = math.exp(log_start[j] - start_shift)
    for n in range(len(log_z)):
        log_total, shift, product, scale, sound = 0.0, start_shift, 1.0, 1.0, True
        first = starts[n]
        for step in range(first, starts[n + 1]):
            t, r, m = np.uint64(step), np.uint64(row_of[step]), np.uint64(move_of[step] if varying else 0)
            before = np.uint64(max(step - 1, 0))
            if step == first:
                for j in range(size):
                    predicted[j] = start[j]
            else:
                _multiply(size, arrivals, m, joint, np.uint64(0), predicted)
                shift += move_shifts[m]
            total, faint = 0.0, 0
            for j in range(size):
                faint += predicted[j] < SMALLEST_SAFE
                joint[0, j] = weight = predicted[j] * scale * rows[r, j]
                total += weight
            if faint:
                for j in range(size):
                    if predicted[j] < SMALLEST_SAFE and step == first:
                        sound &= log_start[j] == -math.inf
                    elif predicted[j] < SMALLEST_SAFE:
                        for i in range(size):
                            ruled_out = log_rows[row_of[before], i] == -math.inf or not possible[i]
                            sound &= ruled_out or log_moves[m, i, j] == -math.inf
            if not (sound and total > SMALLEST_SAFE):
                log_total, given_up = math.nan, given_up + 1
                break
            scale, kept = 1.0 / total, t if len(scales) > 1 else np.uint64(0)
            scales[kept] = scale
            for j in range(size):
                possible[j] = predicted[j] > 0.0
                filtered[kept, j] = joint[0, j] * scale
            # A log at every step would take longer than all the rest for a few states.
            shift, product = shift + row_shifts[r], product * total
            if not 1e-25 < product < 1e25:
                log_total, shift, product = log_total + (shift + math.log(product)), 0.0, 1.0
        log_z[n] = log_total + shift + math.log(product)
    return given_up


@compiled(work=_work, reorder=True)
def backward(size: int, steps: int, *arguments: Any) -> None:
    """As `_backward`. Where the number of states is a small constant, the compiler unrolls the loops over them."""
    if size == 2:
        _backward(np.int64(2), *arguments)
    elif size == 3:
        _backward(np.int64(3), *arguments)
    else:
        _backward(size, *arguments)


@compiled(inline=True, reorder=True)
def _backward(
    size: int | np.int64,
    moves: Floats,
    move_of: Ints,
    rows: Floats,
    row_of: Ints,
    starts: Ints,
    beliefs: Floats,
    scales: Floats,
    flows: Floats,
) -> None:
    """Turn filtered `beliefs` into smoothed ones, and add P(i then j) / moves[i, j] to `flows` unless it is empty."""
    varying, held = len(moves) > 1, np.uint64(0)
    ahead, ratio = np.empty(size), np.empty((1, size))
    # The flows are a sum of outer products, which is quickest for a run of steps at a time.
    lefts, rights = np.empty((size, RUN)), np.empty((size, RUN))
    for n in range(len(starts) - 1):
        first = starts[n]
        if scales[first] == 0.0:
            continue
        for j in range(size):
            ahead[j] = 1.0
        for step in range(starts[n + 1] - 1, first - 1, -1):
            t, r, m = np.uint64(step), np.uint64(row_of[step]), np.uint64(move_of[step] if varying else 0)
            scale = scales[t]
            for j in range(size):
                belief, weight = beliefs[t, j], ahead[j]
                # Left alone, the weight ahead of a state that cannot be reached could overflow.
                ratio[0, j] = (rows[r, j] * scale if belief > 0.0 else 0.0) * weight
                beliefs[t, j] = belief * weight if belief * weight < 1.0 else 1.0
            if step == first:
                break
            _multiply(size, moves, m, ratio, np.uint64(0), ahead)
            if len(flows):
                for j in range(size):
                    lefts[j, held], rights[j, held] = beliefs[np.uint64(step - 1), j], ratio[0, j]
                held += np.uint64(1)
                if varying or held == RUN:
                    _add_products(lefts, rights, held, flows, m)
                    held = np.uint64(0)
    if held:
        _add_products(lefts, rights, held, flows, np.uint64(0))


def _multiply_in_numpy(size: int, matrices: Floats, m: int, vectors: Floats, t: int, out: Floats) -> None:
    matrices[m].dot(vectors[t], out)


@compiled(in_numpy=_multiply_in_numpy, inline=True, reorder=True, allocates=False)
def _multiply(size: int | np.int64, matrices: Floats, m: np.uint64, vectors: Floats, t: np.uint64, out: Floats) -> None:
    """out = matrices[m] @ vectors[t], four rows at a time."""
    for block in range(size // 4):
        i, a, b, c, d = 4 * block, 0.0, 0.0, 0.0, 0.0
        for j in range(size):
            a += matrices[m, i, j] * vectors[t, j]
            b += matrices[m, i + 1, j] * vectors[t, j]
            c += matrices[m, i + 2, j] * vectors[t, j]
            d += matrices[m, i + 3, j] * vectors[t, j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(size - size % 4, size):
        a = 0.0
        for j in range(size):
            a += matrices[m, i, j] * vectors[t, j]
        out[i] = a


def _add_products_in_numpy(lefts: Floats, rights: Floats, count: int, sums: Floats, m: int) -> None:
    sums[m] += lefts[:, :count] @ rights[:, :count].T


@compiled(in_numpy=_add_products_in_numpy, reorder=True, allocates=False)
def _add_products(lefts: Floats, rights: Floats, count: np.uint64, sums: Floats, m: np.uint64) -> None:
    """sums[m] += lefts[:, :count] @ rights[:, :count].T."""
    for i in range(len(lefts)):
        for j in range(len(rights)):
            total = 0.0
            for s in range(count):
                total += lefts[i, s] * rights[j, s]
            sums[m, i, j] += total
