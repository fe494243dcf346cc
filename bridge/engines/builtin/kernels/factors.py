"""A product of tables, packed into a few flat arrays: what every kernel on a factor graph reads."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bridge.core.arrays import Bools, Floats, Ints, concatenated, starts_of
from bridge.core.jit import compiled


class Factors(NamedTuple):
    """weight(x) = exp(log_constant + sum over f of log_table_f[x on scope_f]).

    Factor f has the scope `scopes[scope_starts[f]:scope_starts[f + 1]]`, of distinct variables, and the C-ordered
    table `log_tables[table_starts[f]:table_starts[f + 1]]`, where -inf is a zero. Arrays with an entry for each
    state of each variable are called flat: variable v owns `[state_starts[v]:state_starts[v + 1]]`.

    The arrays are never written to, but stay writable: Numba would compile each kernel again for read-only ones.
    """

    sizes: Ints
    state_starts: Ints
    scope_starts: Ints
    scopes: Ints
    table_starts: Ints
    log_tables: Floats
    log_constant: float


def pack(sizes: ArrayLike, scopes: Sequence[Sequence[int]], log_tables: Floats, log_constant: float = 0.0) -> Factors:
    """Factors from the number of states of each variable, the scopes, and the concatenated log tables."""
    counts = np.array(sizes, dtype=np.int64)
    scope_starts = starts_of([len(scope) for scope in scopes])
    members = np.fromiter(chain.from_iterable(scopes), dtype=np.int64, count=scope_starts[-1])
    lengths = np.ones(len(scopes), dtype=np.int64)
    np.multiply.at(lengths, np.repeat(np.arange(len(scopes)), np.diff(scope_starts)), counts[members])
    return Factors(
        counts, starts_of(counts), scope_starts, members, starts_of(lengths), log_tables, float(log_constant)
    )


def unpack(factors: Factors) -> Iterator[tuple[tuple[int, ...], Floats]]:
    """Each factor's scope, and its log table with one axis per variable of the scope."""
    sizes, members = factors.sizes.tolist(), factors.scopes.tolist()
    scope_starts, table_starts = factors.scope_starts.tolist(), factors.table_starts.tolist()
    for f in range(len(scope_starts) - 1):
        scope = tuple(members[scope_starts[f] : scope_starts[f + 1]])
        table = factors.log_tables[table_starts[f] : table_starts[f + 1]]
        yield scope, table.reshape([sizes[v] for v in scope])


def scopes_of(factors: Factors) -> list[list[int]]:
    members, starts = factors.scopes.tolist(), factors.scope_starts.tolist()
    return [members[start:end] for start, end in pairwise(starts)]


def with_tables(factors: Factors, scopes: Sequence[Sequence[int]], log_tables: Sequence[Floats]) -> Factors:
    """The same factors, followed by some more."""
    if not scopes:
        return factors
    more = pack(factors.sizes, scopes, concatenated(log_tables))
    return factors._replace(
        scope_starts=np.concatenate([factors.scope_starts, more.scope_starts[1:] + factors.scope_starts[-1]]),
        scopes=np.concatenate([factors.scopes, more.scopes]),
        table_starts=np.concatenate([factors.table_starts, more.table_starts[1:] + factors.table_starts[-1]]),
        log_tables=np.concatenate([factors.log_tables, more.log_tables]),
    )


def has_zeros(factors: Factors) -> bool:
    return bool(factors.log_tables.min(initial=0) == -np.inf)


def log_sums(logits: Floats, starts: Ints) -> Floats:
    """log sum exp of each piece `[starts[v]:starts[v + 1]]`."""
    top = np.maximum.reduceat(logits, starts[:-1])
    return top + np.log(np.add.reduceat(np.exp(logits - np.repeat(top, np.diff(starts))), starts[:-1]))


def softmax(logits: Floats, starts: Ints) -> Floats:
    return np.exp(logits - np.repeat(log_sums(logits, starts), np.diff(starts)))


def _copy_kept_in_numpy(factors: Factors, f: int, starts: Ints, kept: Ints, sources: Ints, new: Floats) -> None:
    table, rows = factors.log_tables[factors.table_starts[f] : factors.table_starts[f + 1]], 1
    for v in factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]] if len(new) < len(table) else ():
        states = kept[starts[v] : starts[v + 1]]
        if len(states) < factors.sizes[v]:
            table = table.reshape(rows, factors.sizes[v], -1).take(states - factors.state_starts[v], axis=1)
        rows *= len(states)
    new[:] = table.ravel()


@compiled(in_numpy=_copy_kept_in_numpy, inline=True, allocates=False)
def _copy_kept(factors: Factors, f: int, starts: Ints, kept: Ints, sources: Ints, new: Floats) -> None:
    """Fill `new` with the entries of table f at the flat states `kept[starts[v]:starts[v + 1]]` of each variable."""
    sources[0], length = 0, 1  # the old positions of the new entries, built up one axis at a time
    for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
        v = factors.scopes[at]
        size, old_size, first = starts[v + 1] - starts[v], factors.sizes[v], factors.state_starts[v]
        for entry in range(length - 1, -1, -1):
            row = sources[entry] * old_size - first
            for state in range(size):
                sources[entry * size + state] = row + kept[starts[v] + state]
        length *= size
    old = factors.log_tables[factors.table_starts[f] :]
    for entry in range(length):
        new[entry] = old[sources[entry]]


@compiled(
    work=lambda factors, log_weights, wanted: 4 * len(wanted) + len(log_weights) + len(factors.log_tables) / 200,
    only_indexes=True,
)
def restrict(factors: Factors, log_weights: Floats, wanted: Bools) -> tuple[Factors, Ints]:
    """Multiply the `wanted` factors by flat weights on the states, and drop the states of weight zero.

    Variables keep their numbers. One with a single state left is in no scope, and a factor with no scope left
    goes into the constant. Also returns the old flat position of each state kept. A variable with no state left
    keeps its first, and makes the constant -inf.
    """
    count, factor_count = len(factors.sizes), len(wanted)
    constant = factors.log_constant
    kept = np.empty(len(log_weights), np.int64)
    sizes = np.empty(count, np.int64)
    starts = np.zeros(count + 1, np.int64)
    for v in range(count):
        end = starts[v]
        for state in range(factors.state_starts[v], factors.state_starts[v + 1]):
            if log_weights[state] > -np.inf:
                kept[end] = state
                end += 1
        if end == starts[v]:
            kept[end] = factors.state_starts[v]
            end += 1
        starts[v + 1] = end
        sizes[v] = end - starts[v]

    scope_starts = np.zeros(factor_count + count + 1, np.int64)
    table_starts = np.zeros(factor_count + count + 1, np.int64)
    scopes = np.empty(len(factors.scopes) + count, np.int64)
    tables = np.empty(len(factors.log_tables) + len(log_weights))
    sources = np.empty(len(factors.log_tables), np.int64)
    made = 0
    for f in range(factor_count):
        if not wanted[f]:
            continue
        length, scope_end = 1, scope_starts[made]
        for v in factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]]:
            if sizes[v] > 1:
                length *= sizes[v]
                scopes[scope_end] = v
                scope_end += 1
        new = tables[table_starts[made] : table_starts[made] + length]
        _copy_kept(factors, f, starts, kept, sources, new)
        if length == 1:
            constant += new[0]
            continue
        made += 1
        scope_starts[made], table_starts[made] = scope_end, table_starts[made - 1] + length

    for v in range(count):
        weighted = False
        for state in range(sizes[v]):
            weight = log_weights[kept[starts[v] + state]]
            tables[table_starts[made] + state] = weight
            weighted |= weight != 0.0
        if sizes[v] == 1:
            constant += tables[table_starts[made]]
        elif weighted:
            scopes[scope_starts[made]] = v
            made += 1
            scope_starts[made], table_starts[made] = (
                scope_starts[made - 1] + 1,
                table_starts[made - 1] + sizes[v],
            )

    scopes, tables = scopes[: scope_starts[made]], tables[: table_starts[made]]
    restricted = Factors(sizes, starts, scope_starts[: made + 1], scopes, table_starts[: made + 1], tables, constant)
    return restricted, kept[: starts[count]]
