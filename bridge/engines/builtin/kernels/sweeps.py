"""Gibbs sweeps. Each block is drawn from its joint conditional, by forward elimination and backward sampling."""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors

Offsets = NDArray[np.uint32]


class Buckets(NamedTuple):
    """Partitions of the variables into blocks, with a bucket for each variable of each block.

    Partition p has the blocks `partition_starts[p]` up to `partition_starts[p + 1]`, and block k the buckets
    `block_starts[k]` up to `block_starts[k + 1]`, in elimination order. Bucket b adds up the log tables
    `inputs[input_starts[b]:input_starts[b + 1]]`, and sums `variables[b]` out to give table b, its message. The
    model's factors follow the messages in `tables`, whose `log_tables` holds the factors alone.

    A bucket's own table is [entry of its message, state of its variable], at `weight_starts[b]` of a workspace.
    Its offsets are [entry of its own table, input], at `offset_starts[b]`.
    """

    tables: Factors
    variables: Ints
    input_starts: Ints
    inputs: Ints
    weight_starts: Ints
    offset_starts: Ints
    block_starts: Ints
    partition_starts: Ints


@compiled(work=lambda buckets: 3 * buckets.offset_starts[-1], only_indexes=True)
def input_offsets(buckets: Buckets) -> Offsets:
    """Where each entry of each bucket's table lies in each input, while the variables outside the block are 0."""
    tables, offsets = buckets.tables, np.empty(buckets.offset_starts[-1], np.uint32)
    state, place = np.zeros(len(tables.sizes), np.int64), 0
    for b, v in enumerate(buckets.variables):
        for _ in range(buckets.weight_starts[b], buckets.weight_starts[b + 1]):
            for at in range(buckets.input_starts[b], buckets.input_starts[b + 1]):
                offsets[place] = _offset(tables, buckets.inputs[at], state)
                place += 1
            last = tables.scope_starts[b + 1]
            for axis in range(last, tables.scope_starts[b] - 1, -1):  # count up; the last entry wraps round to 0
                u = v if axis == last else tables.scopes[axis]
                state[u] += 1
                if state[u] < tables.sizes[u]:
                    break
                state[u] = 0
    return offsets


def _work(buckets: Buckets, offsets: Offsets, start: Ints, count: int, rng: np.random.Generator) -> float:
    return count * (6 * len(buckets.inputs) + len(offsets)) / (len(buckets.partition_starts) - 1)


@compiled(work=_work)
def sweep(buckets: Buckets, offsets: Offsets, start: Ints, count: int, rng: np.random.Generator) -> Ints:
    """[count, variable]: the state after each sweep. A sweep redraws every block of one partition, taken at random."""
    tables, variables = buckets.tables, buckets.variables
    state, draws = start.copy(), np.empty((count, len(start)), np.int64)
    values, weights = np.empty(tables.table_starts[-1]), np.empty(buckets.weight_starts[-1])
    for entry, value in enumerate(tables.log_tables, tables.table_starts[len(variables)]):
        values[entry] = value
    corners, renewed = np.full(len(buckets.inputs), -1), np.full(len(tables.table_starts), -1)
    for t in range(count):
        partition = int(rng.random() * (len(buckets.partition_starts) - 1))
        for block in range(buckets.partition_starts[partition], buckets.partition_starts[partition + 1]):
            first, end = buckets.block_starts[block], buckets.block_starts[block + 1]
            for b in range(first, end):
                state[variables[b]] = 0
            for b in range(first, end):
                if _outdated(buckets, b, state, corners, renewed, t) or renewed[b] < 0:
                    _fill(buckets, b, offsets, corners, values, weights)
                    renewed[b] = t
            for b in range(end - 1, first - 1, -1):
                size = tables.sizes[variables[b]]
                row = buckets.weight_starts[b] + size * _offset(tables, b, state)
                threshold, pick = rng.random() * weights[row + size - 1], 0
                for entry in range(uint64(row), uint64(row + size - 1)):
                    pick += weights[entry] <= threshold
                state[variables[b]] = pick
        for v in range(len(state)):
            draws[t, v] = state[v]
    return draws


# The inner loops index with unsigned integers, which spares Numba's check for negative ones.
@compiled(inline=True, allocates=False)
def _offset(tables: Factors, table: int, state: Ints) -> int:
    offset = 0
    for at in range(uint64(tables.scope_starts[table]), uint64(tables.scope_starts[table + 1])):
        v = uint64(tables.scopes[at])
        offset = offset * tables.sizes[v] + state[v]
    return offset


@compiled(inline=True, allocates=False)
def _outdated(buckets: Buckets, b: int, state: Ints, corners: Ints, renewed: Ints, now: int) -> bool:
    """Whether an input has changed since the bucket was last filled.

    The block's variables are 0 in `state`, so it points at the corner of the slice that the others select.
    """
    changed = False
    for at in range(uint64(buckets.input_starts[b]), uint64(buckets.input_starts[b + 1])):
        table = buckets.inputs[at]
        corner = buckets.tables.table_starts[table] + _offset(buckets.tables, table, state)
        changed |= (corner != corners[at]) | (renewed[table] == now)
        corners[at] = corner
    return changed


@compiled(inline=True, allocates=False)
def _fill(buckets: Buckets, b: int, offsets: Offsets, corners: Ints, values: Floats, weights: Floats) -> None:
    """Give each row of the bucket's table its cumulative weights, and put the log of its total in the message."""
    size, row = uint64(buckets.tables.sizes[buckets.variables[b]]), uint64(buckets.weight_starts[b])
    first, end = uint64(buckets.input_starts[b]), uint64(buckets.input_starts[b + 1])
    place = uint64(buckets.offset_starts[b])
    for message in range(uint64(buckets.tables.table_starts[b]), uint64(buckets.tables.table_starts[b + 1])):
        top, total = -np.inf, 0.0
        for entry in range(row, row + size):
            log_weight = 0.0
            for at in range(first, end):
                log_weight += values[uint64(corners[at]) + offsets[place]]
                place += uint64(1)
            weights[entry], top = log_weight, max(top, log_weight)
        for entry in range(row, row + size):
            if weights[entry] > -np.inf:
                total += np.exp(weights[entry] - top) if weights[entry] < top else 1.0
            weights[entry] = total
        values[message] = top + np.log(total) if total > 1 else top
        row += size
