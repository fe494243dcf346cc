"""Expected log weights under a product distribution, and coordinate ascent on the ELBO."""

from typing import NamedTuple

import numpy as np

from bridge.kernels.factors import Factors, Floats, Ints
from bridge.kernels.jit import compiled

_TINY = 1e-300


class Groups(NamedTuple):
    """A partition of the variables. q is a product over its groups, each with a table over its joint states.

    The variables of `factors` are parts: first each variable alone, then each set of several variables that a scope
    shares with a group. So no two parts in a scope belong to one group. Group g has the parts
    `parts[part_starts[g]:part_starts[g + 1]]`, and owns `[joint_starts[g]:joint_starts[g + 1]]` of an array over
    joint states. Its joint state j puts part p, whose `owners[p]` is g, in the state `maps[map_starts[p] + j]`.
    """

    factors: Factors
    owners: Ints
    part_starts: Ints
    parts: Ints
    joint_starts: Ints
    map_starts: Ints
    maps: Ints


@compiled(inline=True, allocates=False)
def _outer(factors: Factors, first: int, last: int, q: Floats, product: Floats) -> int:
    """The outer product of q over `scopes[first:last]`; returns its length. Underflow never makes a zero."""
    product[0] = 1.0
    length = 1
    for at in range(first, last):
        size, start = factors.sizes[factors.scopes[at]], factors.state_starts[factors.scopes[at]]
        for entry in range(length - 1, -1, -1):
            weight = product[entry]
            for state in range(size):
                p = q[start + state]
                product[entry * size + state] = max(weight * p, _TINY) if weight > 0 and p > 0 else 0.0
        length *= size
    return length


@compiled(inline=True, allocates=False)
def _add_expected(factors: Factors, f: int, at: int, q: Floats, scores: Floats, before: Floats, after: Floats) -> None:
    """Add E[log table f | v = s] to the flat `scores` of v = `scopes[at]`, with 0 log 0 = 0."""
    size, start = factors.sizes[factors.scopes[at]], factors.state_starts[factors.scopes[at]]
    rows = _outer(factors, factors.scope_starts[f], at, q, before)
    columns = _outer(factors, at + 1, factors.scope_starts[f + 1], q, after)
    for row in range(rows):
        if before[row] > 0:
            for state in range(size):
                entry, total = factors.table_starts[f] + (row * size + state) * columns, 0.0
                for column in range(columns):
                    if after[column] > 0:
                        total += after[column] * factors.log_tables[entry + column]
                scores[start + state] += before[row] * total


@compiled
def _scratch(factors: Factors) -> Floats:
    longest = 1
    for f in range(len(factors.table_starts) - 1):
        longest = max(longest, factors.table_starts[f + 1] - factors.table_starts[f])
    return np.empty(longest)


@compiled
def expected_log_weight(factors: Factors, q: Floats) -> tuple[float, Floats]:
    """E[log weight] under the product of the flat marginals q, and its gradient, which is flat too.

    Up to a constant for each variable v, the gradient is E[log weight | v = s].
    """
    before, after, scores = _scratch(factors), _scratch(factors), np.zeros(len(q))
    value = factors.log_constant
    for f in range(len(factors.table_starts) - 1):
        for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
            _add_expected(factors, f, at, q, scores, before, after)
        for entry in range(_outer(factors, factors.scope_starts[f], factors.scope_starts[f + 1], q, before)):
            if before[entry] > 0:
                value += before[entry] * factors.log_tables[factors.table_starts[f] + entry]
    return value, scores


@compiled(inline=True, allocates=False)
def _replace(joint: Floats, first: int, count: int, logits: Floats) -> tuple[float, float]:
    """Set `joint[first:first + count]` to softmax(logits). Returns the rise of the ELBO, and the largest change."""
    top, old_share = -np.inf, 0.0
    for j in range(count):
        top = max(top, logits[j])
    total = 0.0
    for j in range(count):
        if joint[first + j] > 0:
            old_share += joint[first + j] * (logits[j] - top - np.log(joint[first + j]))
        logits[j] = np.exp(logits[j] - top)
        total += logits[j]
    change = 0.0
    for j in range(count):
        old, new = joint[first + j], logits[j] / total
        # However little weight a state had, losing it may free states of the neighbours that zeros had ruled out.
        change = max(change, 1.0 if new == 0 < old else abs(new - old))
        joint[first + j] = new
    return np.log(total) - old_share, change


@compiled
def ascend(
    groups: Groups, holders: tuple[Ints, Ints], joint: Floats, q: Floats, tolerance: float, gains: Floats
) -> int:
    """Sweep over the groups, setting the table of each to exp E[log weight | its state], normalized.

    `joint` and `q`, the flat marginals of the parts, are updated in place, and must start with a finite ELBO. A
    group is visited once its neighbours have moved by more than `tolerance`. `gains[i]` receives the rise of the
    ELBO in sweep i. Returns the number of sweeps after which no group was left to visit, or -1.
    """
    factors, owners, part_starts, parts, joint_starts, map_starts, maps = groups
    starts, scopes, scope_starts = factors.state_starts, factors.scopes, factors.scope_starts
    holder_starts, holding = holders
    before, after, scores, logits = _scratch(factors), _scratch(factors), np.empty(len(q)), np.empty(len(joint))
    pending = np.empty(len(part_starts) - 1)
    pending[:] = np.inf
    for sweep in range(len(gains)):
        gains[sweep], settled = 0.0, True
        for g in range(len(pending)):
            if pending[g] <= tolerance:
                continue
            first, count = joint_starts[g], joint_starts[g + 1] - joint_starts[g]
            for j in range(count):
                logits[j] = 0.0
            for place in range(part_starts[g], part_starts[g + 1]):
                p = parts[place]
                for state in range(starts[p], starts[p + 1]):
                    scores[state] = q[state] = 0.0
                for held in range(holder_starts[p], holder_starts[p + 1]):
                    at = scope_starts[holding[held]]
                    while scopes[at] != p:
                        at += 1
                    _add_expected(factors, holding[held], at, q, scores, before, after)
                for j in range(count):
                    logits[j] += scores[starts[p] + maps[map_starts[p] + j]]
            gain, change = _replace(joint, first, count, logits)
            for place in range(part_starts[g], part_starts[g + 1]):
                p = parts[place]
                for j in range(count):
                    q[starts[p] + maps[map_starts[p] + j]] += joint[first + j]
                for held in range(holder_starts[p], holder_starts[p + 1]):
                    for at in range(scope_starts[holding[held]], scope_starts[holding[held] + 1]):
                        pending[owners[scopes[at]]] += change
            gains[sweep] += gain
            pending[g] = 0.0
        for g in range(len(pending)):
            settled &= pending[g] <= tolerance
        if settled:
            return sweep + 1
    return -1
