"""Gibbs sweeps. Each block is drawn from its joint conditional, by forward elimination and backward sampling."""

from typing import NamedTuple

import numpy as np

from bridge.kernels.factors import Factors, Floats, Ints
from bridge.kernels.jit import compiled


class Buckets(NamedTuple):
    """Partitions of the variables into blocks, with a bucket for each variable of each block.

    Partition p has the blocks `partition_starts[p]` up to `partition_starts[p + 1]`, and block k the buckets
    `block_starts[k]` up to `block_starts[k + 1]`, in elimination order. Bucket b adds up the log tables
    `inputs[input_starts[b]:input_starts[b + 1]]`, and sums `variables[b]` out to give table b, its message. The
    model's factors follow the messages in `tables`. The bucket's own table, [its message's entries, its variable's
    states], lies at `weight_starts[b]` of a workspace.
    """

    tables: Factors
    variables: Ints
    input_starts: Ints
    inputs: Ints
    weight_starts: Ints
    block_starts: Ints
    partition_starts: Ints


@compiled
def sweep(buckets: Buckets, start: Ints, count: int, rng: np.random.Generator) -> Ints:
    """[count, variable]: the state after each sweep. A sweep redraws every block of one partition, taken at random."""
    tables, variables = buckets.tables, buckets.variables
    state, draws = start.copy(), np.empty((count, len(start)), np.int64)
    values, weights = tables.log_tables.copy(), np.empty(buckets.weight_starts[-1])
    index, strides = np.empty(len(weights), np.int64), np.zeros(len(state), np.int64)
    corners, renewed = np.full(len(buckets.inputs), -1), np.full(len(tables.table_starts), -1)
    for t in range(count):
        partition = int(rng.random() * (len(buckets.partition_starts) - 1))
        for block in range(buckets.partition_starts[partition], buckets.partition_starts[partition + 1]):
            first, end = buckets.block_starts[block], buckets.block_starts[block + 1]
            for b in range(first, end):
                state[variables[b]] = 0
            for b in range(first, end):
                if _outdated(buckets, b, state, corners, renewed, t) or renewed[b] < 0:
                    _add_inputs(buckets, b, values, corners, weights, index, strides)
                    _sum_out(buckets, b, values, weights)
                    renewed[b] = t
            for b in range(end - 1, first - 1, -1):
                size = tables.sizes[variables[b]]
                row = buckets.weight_starts[b] + size * _offset(tables, b, state)
                threshold, pick = rng.random() * weights[row + size - 1], 0
                for entry in range(row, row + size - 1):
                    pick += weights[entry] <= threshold
                state[variables[b]] = pick
        for v in range(len(state)):
            draws[t, v] = state[v]
    return draws


@compiled(inline=True, allocates=False)
def _offset(tables: Factors, table: int, state: Ints) -> int:
    offset = 0
    for at in range(tables.scope_starts[table], tables.scope_starts[table + 1]):
        offset = offset * tables.sizes[tables.scopes[at]] + state[tables.scopes[at]]
    return offset


@compiled(inline=True, allocates=False)
def _outdated(buckets: Buckets, b: int, state: Ints, corners: Ints, renewed: Ints, now: int) -> bool:
    """Whether an input has changed since the bucket was last filled.

    The block's variables are 0 in `state`, so it points at the corner of the slice that the others select.
    """
    changed = False
    for at in range(buckets.input_starts[b], buckets.input_starts[b + 1]):
        table = buckets.inputs[at]
        corner = buckets.tables.table_starts[table] + _offset(buckets.tables, table, state)
        changed |= (corner != corners[at]) | (renewed[table] == now)
        corners[at] = corner
    return changed


@compiled(inline=True, allocates=False)
def _add_inputs(
    buckets: Buckets, b: int, values: Floats, corners: Ints, weights: Floats, index: Ints, strides: Ints
) -> None:
    """Fill the bucket's table with log weights. `index` is scratch; so is `strides`, which is left all zero."""
    tables, first = buckets.tables, buckets.weight_starts[b]
    for entry in range(first, buckets.weight_starts[b + 1]):
        weights[entry] = 0.0
    for at in range(buckets.input_starts[b], buckets.input_starts[b + 1]):
        table, stride = buckets.inputs[at], 1
        for axis in range(tables.scope_starts[table + 1] - 1, tables.scope_starts[table] - 1, -1):
            strides[tables.scopes[axis]] = stride
            stride *= tables.sizes[tables.scopes[axis]]
        index[0], filled, last = corners[at], 1, tables.scope_starts[b + 1]
        for axis in range(last, tables.scope_starts[b] - 1, -1):  # each axis repeats the index so far, shifted
            v = buckets.variables[b] if axis == last else tables.scopes[axis]
            for position in range(1, tables.sizes[v]):
                shift, copy = position * strides[v], np.uint64(position * filled)
                for entry in range(np.uint64(filled)):
                    index[copy + entry] = index[entry] + shift
            filled *= tables.sizes[v]
        for entry in range(np.uint64(filled)):  # unsigned indices spare the check for negative ones
            weights[np.uint64(first) + entry] += values[np.uint64(index[entry])]
        for axis in range(tables.scope_starts[table], tables.scope_starts[table + 1]):
            strides[tables.scopes[axis]] = 0


@compiled(inline=True, allocates=False)
def _sum_out(buckets: Buckets, b: int, values: Floats, weights: Floats) -> None:
    """Turn each row of log weights into cumulative weights, and put the log of its total in the message."""
    size, row = buckets.tables.sizes[buckets.variables[b]], buckets.weight_starts[b]
    for message in range(buckets.tables.table_starts[b], buckets.tables.table_starts[b + 1]):
        top, total = -np.inf, 0.0
        for entry in range(row, row + size):
            top = max(top, weights[entry])
        for entry in range(row, row + size):
            if weights[entry] > -np.inf:
                total += np.exp(weights[entry] - top) if weights[entry] < top else 1.0
            weights[entry] = total
        values[message] = top + np.log(total) if total > 1 else top
        row += size
