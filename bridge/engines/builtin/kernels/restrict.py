"""Cutting factors down to the states that remain possible."""

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors


@compiled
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
        # The old positions of the new table's entries, built up one axis at a time.
        sources[0] = 0
        length, scope_end = 1, scope_starts[made]
        for at in range(factors.scope_starts[f], factors.scope_starts[f + 1]):
            v = factors.scopes[at]
            size, old_size, first = sizes[v], factors.sizes[v], factors.state_starts[v]
            for entry in range(length - 1, -1, -1):
                row = sources[entry] * old_size - first
                for state in range(size):
                    sources[entry * size + state] = row + kept[starts[v] + state]
            length *= size
            if size > 1:
                scopes[scope_end] = v
                scope_end += 1
        old = factors.log_tables[factors.table_starts[f] :]
        if length == 1:
            constant += old[sources[0]]
            continue
        new = tables[table_starts[made] :]
        for entry in range(length):
            new[entry] = old[sources[entry]]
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
