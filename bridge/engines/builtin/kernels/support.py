"""Reasoning about zeros: which states can occur at all, and a joint state of positive weight."""

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import ImpossibleEvidence, NoFeasibleState
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors

FOUND, IMPOSSIBLE, GAVE_UP = 0, 1, 2

SEARCH_RESTARTS = 30


def feasible_state(factors: Factors, rng: np.random.Generator, restarts: int = SEARCH_RESTARTS) -> Ints:
    """Search again and again with growing patience, setting first the variables that caused most dead ends."""
    blame = np.zeros(len(factors.sizes), dtype=np.int64)
    for attempt in range(restarts):
        order = np.lexsort((rng.random(len(blame)), -blame))
        noise = rng.gumbel(size=factors.state_starts[-1])
        outcome, state = search(factors, order, noise, int(100 * 1.3**attempt), blame)
        if outcome == FOUND:
            return state
        if outcome == IMPOSSIBLE:
            raise ImpossibleEvidence
    raise NoFeasibleState(
        "The search found no joint state of positive probability, and did not prove that there is none. "
        'Check the evidence, or try method="exact".'
    )


@compiled(work=lambda factors: 2 * len(factors.scopes), only_indexes=True)
def incidence(factors: Factors) -> tuple[Ints, Ints]:
    """The factors that hold each variable: those of v are `members[starts[v]:starts[v + 1]]`."""
    starts = np.zeros(len(factors.sizes) + 2, np.int64)
    for v in factors.scopes:
        starts[v + 2] += 1
    for v in range(2, len(starts)):
        starts[v] += starts[v - 1]
    members = np.empty(len(factors.scopes), np.int64)
    for f in range(len(factors.scope_starts) - 1):
        for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
            members[starts[factors.scopes[at] + 1]] = f
            starts[factors.scopes[at] + 1] += 1
    return starts[:-1], members


def _with_zeros_in_numpy(factors: Factors) -> Bools:
    return np.minimum.reduceat(factors.log_tables, factors.table_starts[:-1]) == -np.inf


@compiled(work=lambda factors: 10 + len(factors.log_tables) / 500, in_numpy=_with_zeros_in_numpy)
def with_zeros(factors: Factors) -> Bools:
    """Whether each factor's table holds a zero."""
    found = np.zeros(len(factors.table_starts) - 1, np.bool_)
    for f in range(len(found)):
        for entry in range(factors.table_starts[f], factors.table_starts[f + 1]):
            if factors.log_tables[entry] == -np.inf:
                found[f] = True
                break
    return found


def _weigh_states_in_numpy(factors: Factors, f: int, alive: Bools, best: Floats, digits: Ints) -> None:
    scope, starts = factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]], factors.state_starts
    table, rows, sides = factors.log_tables[factors.table_starts[f] : factors.table_starts[f + 1]].copy(), 1, []
    for v in scope:
        sides.append(table.reshape(rows, factors.sizes[v], -1))
        rows *= factors.sizes[v]
        for state in range(starts[v], starts[v + 1]):
            if not alive[state]:
                sides[-1][:, state - starts[v]] = -np.inf
    for v, side in zip(scope, sides, strict=True):
        np.maximum.reduce(side, (0, 2), out=best[starts[v] : starts[v + 1]])


@compiled(in_numpy=_weigh_states_in_numpy)
def _weigh_states(factors: Factors, f: int, alive: Bools, best: Floats, digits: Ints) -> None:
    """For each state in f's scope, set `best` to the largest log weight of an entry with live states only."""
    scope = factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]]
    starts, last = factors.state_starts, len(scope) - 1
    for axis, v in enumerate(scope):
        digits[axis] = starts[v]
        for state in range(starts[v], starts[v + 1]):
            best[state] = -np.inf
    first, size = starts[scope[last]], factors.sizes[scope[last]]
    for row in range(factors.table_starts[f], factors.table_starts[f + 1], size):
        live = True
        for axis in range(last):
            live &= alive[digits[axis]]
        if live:
            top = -np.inf
            for state in range(size):
                if alive[first + state]:
                    top = max(top, factors.log_tables[row + state])
                    best[first + state] = max(best[first + state], factors.log_tables[row + state])
            for axis in range(last):
                best[digits[axis]] = max(best[digits[axis]], top)
        for axis in range(last - 1, -1, -1):
            digits[axis] += 1
            if digits[axis] < starts[scope[axis] + 1]:
                break
            digits[axis] = starts[scope[axis]]


@compiled
def _propagate(
    factors: Factors,
    holders: tuple[Ints, Ints],
    first: Ints,
    idle: Bools,
    alive: Bools,
    trail: Ints,
    scratch: tuple[Ints, Floats, Ints],
) -> int:
    """Arc consistency: kill each state that some factor cannot support, until nothing changes.

    Starts from the factors `first`, and visits only `idle` ones (those with zeros). Killed states are pushed on
    `trail`, whose entry 0 counts them. Returns the factor that left a variable no state, or -1.
    """
    queue, best, digits = scratch
    head, tail, clash = 0, 0, -1
    for f in first:
        if idle[f]:
            idle[f], queue[tail] = False, f
            tail += 1
    while head < tail:
        f = queue[head % len(queue)]
        head += 1
        if clash < 0:
            _weigh_states(factors, f, alive, best, digits)
            for v in factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]]:
                before, left = trail[0], 0
                for state in range(factors.state_starts[v], factors.state_starts[v + 1]):
                    if alive[state] and best[state] == -np.inf:
                        alive[state] = False
                        trail[0] += 1
                        trail[trail[0]] = state
                    left += alive[state]
                if left == 0:
                    clash = f
                elif trail[0] > before:
                    for other in holders[1][holders[0][v] : holders[0][v + 1]]:
                        if idle[other]:
                            idle[other], queue[tail % len(queue)] = False, other
                            tail += 1
        idle[f] = True
    return clash


@compiled
def _start(factors: Factors) -> tuple[Ints, Bools, Bools, Ints, tuple[Ints, Floats, Ints]]:
    """What `_propagate` needs, with every state alive: all factors, idle, alive, trail and scratch."""
    states, count = factors.state_starts[-1], len(factors.table_starts) - 1
    scratch = (np.empty(count + 1, np.int64), np.empty(states), np.empty(len(factors.sizes), np.int64))
    alive = np.ones(states, np.bool_)
    return np.arange(count), with_zeros(factors), alive, np.zeros(states + 1, np.int64), scratch


def _pass_work(factors: Factors) -> float:
    return 5 * len(factors.scopes) + len(factors.log_tables) / 20


@compiled(work=_pass_work, only_indexes=True)
def supported(factors: Factors) -> Bools:
    """Flat: the states that arc consistency cannot rule out. It leaves some variable none if it proves Z = 0.

    No scope may be empty, as after `restrict`.
    """
    everything, idle, alive, trail, scratch = _start(factors)
    _propagate(factors, incidence(factors), everything, idle, alive, trail, scratch)
    return alive


def _search_work(factors: Factors, order: Ints, noise: Floats, patience: int, blame: Ints) -> float:
    """Dead ends are expected only once there have been some."""
    return 3 * _pass_work(factors) + 300 * patience * blame.any()


@compiled(work=_search_work, only_indexes=True)
def search(factors: Factors, order: Ints, noise: Floats, patience: int, blame: Ints) -> tuple[int, Ints]:
    """Depth-first search, with arc consistency, for a joint state of positive weight.

    Variables are set in `order`, except that one which has just failed is retried first. Each takes the live
    state with the highest flat `noise` plus log weight in its factors, counting only those with zeros. The
    search gives up after `patience` dead ends, each of which is added to the `blame` of the variables involved.
    Returns FOUND, IMPOSSIBLE or GAVE_UP, and the state.
    """
    everything, idle, alive, trail, scratch = _start(factors)
    holders, starts = incidence(factors), factors.state_starts
    chosen = np.zeros(len(order), np.int64)
    if factors.log_constant == -np.inf or _propagate(factors, holders, everything, idle, alive, trail, scratch) >= 0:
        return IMPOSSIBLE, chosen
    choices = np.empty((len(order), 4), np.int64)  # variable, state, place in the order, length of the trail
    score = np.empty(len(alive))
    depth, place, failed = 0, 0, -1
    while place < len(order):
        v = order[place] if failed < 0 else failed
        pick, options = -1, 0
        for state in range(starts[v], starts[v + 1]):
            score[state] = noise[state]
            options += alive[state]
        for f in holders[1][holders[0][v] : holders[0][v + 1]]:
            if idle[f] and options > 1:
                _weigh_states(factors, f, alive, scratch[1], scratch[2])
                for state in range(starts[v], starts[v + 1]):
                    score[state] += scratch[1][state]
        for state in range(starts[v], starts[v + 1]):
            if alive[state] and (pick < 0 or score[state] > score[pick]):
                pick = state
        chosen[v] = pick - starts[v]
        if options == 1:
            place, failed = place + (failed < 0), -1
            continue
        choices[depth, 0], choices[depth, 1], choices[depth, 2], choices[depth, 3] = v, pick, place, trail[0]
        depth += 1
        accept = True
        while True:  # take the pick; at a dead end, undo the latest choice and rule its pick out instead
            for state in range(starts[v], starts[v + 1]):
                if alive[state] and (state != pick) == accept:
                    alive[state] = False
                    trail[0] += 1
                    trail[trail[0]] = state
            clash = _propagate(
                factors, holders, holders[1][holders[0][v] : holders[0][v + 1]], idle, alive, trail, scratch
            )
            if clash < 0:
                break
            for at in range(factors.scope_starts[clash], factors.scope_starts[clash + 1]):
                blame[factors.scopes[at]] += 1
            patience -= 1
            if depth == 0 or patience < 0:
                return (IMPOSSIBLE if depth == 0 else GAVE_UP), chosen
            if accept:
                failed = v
            depth -= 1
            v, pick, place, accept = choices[depth, 0], choices[depth, 1], choices[depth, 2], False
            while trail[0] > choices[depth, 3]:
                alive[trail[trail[0]]] = True
                trail[0] -= 1
    return FOUND, chosen
