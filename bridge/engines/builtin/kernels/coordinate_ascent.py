"""Expected log weights under a product distribution, and coordinate ascent on the ELBO."""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled, stretches
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.support import incidence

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


def _room(factors: Factors) -> tuple[Floats, Floats]:
    """For two outer products."""
    longest = np.diff(factors.table_starts).max(initial=1)
    return np.empty(longest), np.empty(longest)


def expected_log_weight(factors: Factors, q: Floats) -> tuple[float, Floats]:
    """E[log weight] under the product of the flat marginals q, and its gradient, which is flat too.

    Up to a constant for each variable v, the gradient is E[log weight | v = s].
    """
    scores = np.zeros(len(q))
    return _expected(factors, q, scores, *_room(factors)), scores


def _pass_work(factors: Factors) -> float:
    """Each table is read once for each variable of its scope."""
    return 2 * len(factors.scopes) + np.diff(factors.scope_starts) @ np.diff(factors.table_starts) / 2


@compiled(work=lambda factors, *rest: _pass_work(factors), only_indexes=True, allocates=False)
def _expected(factors: Factors, q: Floats, scores: Floats, before: Floats, after: Floats) -> float:
    value = factors.log_constant
    for f in range(len(factors.table_starts) - 1):
        for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
            _add_expected(factors, f, at, q, scores, before, after)
        for entry in range(_outer(factors, factors.scope_starts[f], factors.scope_starts[f + 1], q, before)):
            if before[entry] > 0:
                value += before[entry] * factors.log_tables[factors.table_starts[f] + entry]
    return value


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


def ascend(groups: Groups, joint: Floats, q: Floats, tolerance: float, sweeps: int) -> tuple[Floats, bool]:
    """Set the table of one group after another to exp E[log weight | its state], normalized.

    `joint` and `q`, the flat marginals of the parts, are updated in place, and must start with a finite ELBO. After
    the first sweep, a group is visited only once its neighbours have moved by more than `tolerance`. Returns the rise
    of the ELBO in each sweep, and whether no group was left to visit.
    """
    count, gains = len(groups.part_starts) - 1, np.zeros(sweeps)
    room = (*_room(groups.factors), np.empty(len(q)), np.empty(len(joint)))
    queue, holders = (np.arange(count), np.arange(count), np.full(count, np.inf)), incidence(groups.factors)
    for first, end in stretches(sweeps):
        done = _sweeps(groups, holders, joint, q, tolerance, gains[first:end], room, queue)
        if done >= 0:
            return gains[: first + done], True
    return gains, False


def _sweeps_work(
    groups: Groups, holders: object, joint: Floats, q: Floats, tolerance: float, gains: Floats, *rest: object
) -> float:
    """About half of the groups are visited in a sweep."""
    return len(gains) * (_pass_work(groups.factors) / 2 + len(groups.maps))


@compiled(work=_sweeps_work, only_indexes=True, allocates=False)
def _sweeps(
    groups: Groups,
    holders: tuple[Ints, Ints],
    joint: Floats,
    q: Floats,
    tolerance: float,
    gains: Floats,
    room: tuple[Floats, Floats, Floats, Floats],
    queue: tuple[Ints, Ints, Floats],
) -> int:
    factors, owners, part_starts, parts, joint_starts, map_starts, maps = groups
    starts, scopes, scope_starts = factors.state_starts, factors.scopes, factors.scope_starts
    (holder_starts, holding), (before, after, scores, logits) = holders, room
    due, later, moved = queue  # the groups for this sweep and the next, and how far each one's neighbours have moved
    listed = len(due)
    for sweep in range(len(gains)):
        if 20 * listed > len(moved):  # many groups are quicker to visit in the order of their memory
            listed = 0
            for g in range(len(moved)):
                due[listed] = g
                listed += moved[g] > tolerance
        waiting, listed = listed, 0
        for turn in range(waiting):
            g = due[turn]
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
                        other = owners[scopes[at]]
                        if moved[other] <= tolerance < moved[other] + change:
                            later[listed] = other
                            listed += 1
                        moved[other] += change
            gains[sweep] += gain
            moved[g] = 0.0
        if listed == 0:
            return sweep + 1
        due, later = later, due
    return -1
