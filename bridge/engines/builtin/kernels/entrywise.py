"""Small loops over the entries of one table. Each has a NumPy body too, which Python runs in its place."""

import math

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.jit import compiled


@compiled(in_numpy=np.ndarray.fill, inline=True, allocates=False)
def fill(table: Floats, value: float) -> None:
    for i in range(len(table)):
        table[i] = value


def _convert_in_numpy(table: Floats, converted: Floats, to_logs: bool) -> None:
    (np.log if to_logs else np.exp)(table, out=converted)


@compiled(in_numpy=_convert_in_numpy, inline=True, allocates=False)
def convert(table: Floats, converted: Floats, to_logs: bool) -> None:
    """From weights to logs, or back."""
    for i in range(len(table)):
        converted[i] = np.log(table[i]) if to_logs else np.exp(table[i])


def _add_in_numpy(sums: Floats, weight: float, table: Floats) -> None:
    sums += weight * table


@compiled(in_numpy=_add_in_numpy, inline=True, allocates=False)
def add(sums: Floats, weight: float, table: Floats) -> None:
    for i in range(len(sums)):
        sums[i] += weight * table[i]


def _negate_in_numpy(logs: Floats, negated: Floats) -> None:
    negated[:] = np.where(logs > -np.inf, -logs, 0.0)


@compiled(in_numpy=_negate_in_numpy, inline=True, allocates=False)
def negate(logs: Floats, negated: Floats) -> None:
    """What must be added to each finite log to make it 0."""
    for i in range(len(logs)):
        negated[i] = -logs[i] if logs[i] > -np.inf else 0.0


def _divide_in_numpy(belief: Floats, message: Floats, in_logs: bool) -> None:
    if in_logs:
        message[:] = np.where(belief, np.log(belief) - message, -np.inf)
    else:
        np.fmax(belief / message, 0.0, out=message)  # 0 / 0 is NaN, which fmax passes over


@compiled(in_numpy=_divide_in_numpy, inline=True, allocates=False)
def divide(belief: Floats, message: Floats, in_logs: bool) -> None:
    """Overwrite the message, which may be in logs, with belief / message. The belief is 0 wherever the message is."""
    for i in range(len(belief) if in_logs else 0):
        message[i] = np.log(belief[i]) - message[i] if belief[i] else -np.inf
    for i in range(0 if in_logs else len(belief)):
        message[i] = belief[i] / message[i] if belief[i] else 0.0


def _extremes(table: Floats, zero: float) -> tuple[float, float]:
    """The largest entry, and the smallest above `zero` if there is one. On a small table argmax is quicker than max."""
    top, bottom = table.item(table.argmax()), table.item(table.argmin())
    if bottom == zero < top:
        table = table[table > zero]
        bottom = table.item(table.argmin())
    return top, bottom


def _scale_weights_in_numpy(weights: Floats) -> tuple[float, float]:
    top, bottom = _extremes(weights, 0.0)
    if top == 0.0:
        return -math.inf, 0.0
    weights *= 1.0 / top
    return math.log(top), math.log(top / bottom)


@compiled(in_numpy=_scale_weights_in_numpy, allocates=False)
def scale_weights(weights: Floats) -> tuple[float, float]:
    """Divide by the largest weight. Returns its log, and the log of its ratio to the smallest positive one."""
    # Floats that are not negative order as their bits do, and integer comparisons vectorize.
    bits, most, least = weights.view(np.int64), 0, np.iinfo(np.int64).max
    for i in range(len(bits)):
        most, least = max(most, bits[i]), min(least, bits[i] if bits[i] else np.iinfo(np.int64).max)
    if most == 0:
        return -np.inf, 0.0
    top, bottom = np.int64(most).view(np.float64), np.int64(least).view(np.float64)
    inverse = 1.0 / top
    for i in range(len(weights)):
        weights[i] *= inverse
    return np.log(top), np.log(top / bottom)


def _shift_logs_in_numpy(logs: Floats, shifted: Floats) -> tuple[float, float]:
    top, bottom = _extremes(logs, -math.inf)
    np.subtract(logs, top if top > -math.inf else 0.0, out=shifted)
    return top, top - bottom if top > -math.inf else 0.0


@compiled(in_numpy=_shift_logs_in_numpy, allocates=False)
def shift_logs(logs: Floats, shifted: Floats) -> tuple[float, float]:
    """Subtract the largest log from all. Returns it, and how far below it the smallest finite one lies."""
    top, bottom = -np.inf, np.inf
    for value in logs:
        top, bottom = max(top, value), min(bottom, value if value > -np.inf else np.inf)
    for i, value in enumerate(logs):
        shifted[i] = value - top if top > -np.inf else value
    return top, max(top - bottom, 0.0)
