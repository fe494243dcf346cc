"""Loopy belief propagation, in logs.

Every state must have an entry of positive weight in each of its factors, as arc consistency leaves it. Then no
message is ever zero, and the message from a variable to a factor is its belief less the message the other way.
"""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.jit import compiled, stretches
from bridge.engines.builtin.kernels.factors import Factors, log_sums

# Around a loop of zeros a log belief can fall without end. It stops here.
_FLOOR = -1e5

# exp() of anything this far below the largest term is close to underflow.
_RANGE = 600.0


class Messages(NamedTuple):
    """The log message to variable `scopes[at]` from its factor is `logs[starts[at]:starts[at + 1]]`.

    `beliefs` is flat: the sum of the log messages into each variable. The other arrays are room to work in.
    """

    starts: Ints
    logs: Floats
    beliefs: Floats
    table: Floats
    weights: Floats


def messages_for(factors: Factors, logits: Floats) -> Messages:
    """Messages whose beliefs are the softmax of these flat logits, in equal parts from each factor of a variable."""
    sizes, longest = factors.sizes[factors.scopes], np.diff(factors.table_starts).max(initial=1)
    degrees = np.repeat(np.bincount(factors.scopes, minlength=len(factors.sizes)), factors.sizes)
    # Beliefs start normalized: a residual sees only what rises, and relies on a fall being a rise elsewhere.
    beliefs = np.where(degrees > 0, logits - np.repeat(log_sums(logits, factors.state_starts), factors.sizes), 0.0)
    starts = starts_of(sizes)
    states = np.arange(starts[-1]) + np.repeat(factors.state_starts[factors.scopes] - starts[:-1], sizes)
    return Messages(starts, (beliefs / np.maximum(degrees, 1))[states], beliefs, *np.empty((2, longest)))


@compiled(inline=True, allocates=False)
def _weigh(factors: Factors, f: int, messages: Messages) -> tuple[float, float]:
    """Put log table f plus its incoming messages in `table`, and exp(that - top) in `weights`: (top, their sum)."""
    table, length = messages.table, 1
    table[0] = 0.0
    for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
        size, start = factors.sizes[factors.scopes[at]], factors.state_starts[factors.scopes[at]]
        for entry in range(length - 1, -1, -1):
            so_far = table[entry]
            for state in range(size):
                incoming = messages.beliefs[start + state] - messages.logs[messages.starts[at] + state]
                table[entry * size + state] = so_far + incoming
        length *= size
    top, total = -np.inf, 0.0
    for entry in range(length):
        table[entry] += factors.log_tables[factors.table_starts[f] + entry]
        top = max(top, table[entry])
    for entry in range(length):
        messages.weights[entry] = np.exp(table[entry] - top) if table[entry] > -np.inf else 0.0
        total += messages.weights[entry]
    return top, total


@compiled(inline=True, allocates=False)
def _log_marginal(
    messages: Messages, rows: int, size: int, columns: int, state: int, top: float, total: float
) -> float:
    """The log of the share of `[:, state, :]` in the weighed table, seen as [rows, size, columns]."""
    weight = 0.0
    for row in range(rows):
        for column in range(columns):
            weight += messages.weights[(row * size + state) * columns + column]
    if weight > np.exp(-_RANGE):
        return np.log(weight / total)
    log_weight = -np.inf
    for row in range(rows):
        for column in range(columns):
            log_weight = np.logaddexp(log_weight, messages.table[(row * size + state) * columns + column])
    return max(log_weight - top - np.log(total), _FLOOR)


def propagate(factors: Factors, messages: Messages, damping: float, tolerance: float, residuals: Floats) -> int:
    """Update the messages of one factor after another, sweeping forwards and backwards in turn.

    A log message keeps the share `damping` of its old value. The residual of an update is the largest log ratio
    of the factor's marginal to the variable's belief, which is 0 at a fixed point, and `residuals[i]` receives the
    largest of sweep i. A factor is visited once the residuals at its variables add up to more than `tolerance`.
    Returns the number of sweeps after which none did, or -1.
    """
    moved, seen = np.zeros(len(factors.sizes)), np.zeros(len(factors.table_starts) - 1)
    for first, end in stretches(len(residuals)):
        done = _sweeps(factors, first, end, messages, damping, tolerance, residuals, moved, seen)
        if done >= 0:
            return done
    return -1


def _sweep_work(factors: Factors) -> float:
    return len(factors.log_tables) + 5 * len(factors.scopes)


@compiled(
    work=lambda factors, first, end, *rest: (end - first) * _sweep_work(factors), only_indexes=True, allocates=False
)
def _sweeps(
    factors: Factors,
    first: int,
    end: int,
    messages: Messages,
    damping: float,
    tolerance: float,
    residuals: Floats,
    moved: Floats,
    seen: Floats,
) -> int:
    count = len(seen)
    for sweep in range(first, end):
        residuals[sweep] = 0.0
        for turn in range(count):
            f = count - 1 - turn if sweep % 2 else turn
            news = 0.0
            for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
                news += moved[factors.scopes[at]]
            if sweep > 0 and news - seen[f] <= tolerance:
                continue
            top, total = _weigh(factors, f, messages)
            rows, columns = 1, factors.table_starts[f + 1] - factors.table_starts[f]
            for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
                v, residual = factors.scopes[at], 0.0
                size, start = factors.sizes[v], factors.state_starts[v]
                columns //= size
                for state in range(size):
                    step = _log_marginal(messages, rows, size, columns, state, top, total)
                    step -= messages.beliefs[start + state]
                    messages.beliefs[start + state] += (1 - damping) * step
                    messages.logs[messages.starts[at] + state] += (1 - damping) * step
                    residual = max(residual, step)
                rows *= size
                residuals[sweep] = max(residuals[sweep], residual)
                moved[v] += min(residual, 1.0)
                news += (1 - damping) * min(residual, 1.0)
            seen[f] = news
        if residuals[sweep] <= tolerance:
            return sweep + 1
    return -1


@compiled(work=lambda factors, messages: 2 * len(factors.log_tables), only_indexes=True, allocates=False)
def factor_log_sums(factors: Factors, messages: Messages) -> float:
    """The sum over factors of log Z_f, where Z_f sums the factor's table times its incoming messages."""
    result = 0.0
    for f in range(len(factors.table_starts) - 1):
        top, total = _weigh(factors, f, messages)
        result += top + np.log(total)
    return result
