"""Blocks for Gibbs sampling: sets of variables that are cheap to draw jointly once the others are fixed."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from bridge.core.arrays import starts_of
from bridge.engines.builtin.kernels.factors import Factors, pack, scopes_of
from bridge.engines.builtin.kernels.sweeps import Buckets, Offsets, input_offsets

#: The most entries that a table of a block may have, at each level.
TABLE_LIMITS = (2**4, 2**6, 2**8, 2**10, 2**12, 2**14, 2**16)

#: No further level is offered once a sweep, or filling all the tables once, costs this many operations.
MAX_SWEEP_COST, MAX_TABLE_COST = 1.5e6, 1e8

MOST_PARTITIONS = 8

#: The operations that a bucket costs even when none of its inputs has changed, and that summing out an entry costs.
BUCKET_WORK, ENTRY_WORK = 15, 8

#: A move to a state whose weight is lower by this much, in logs, is too rare for a run to count on.
RARE_MOVE = math.log(1e4)

Partition = list[list[int]]


@dataclass(frozen=True, eq=False)
class Blocking:
    """Partitions of the free variables into blocks, compiled, with the operations of a sweep and of all tables."""

    partitions: list[Partition]
    buckets: Buckets
    sweep_work: float
    table_work: float

    @cached_property
    def offsets(self) -> Offsets:
        """Made only for blocks that are used: those of unaffordable ones might not fit in memory."""
        return input_offsets(self.buckets)


def may_trap(factors: Factors) -> bool:
    """Whether zeros, or strong ties, might cut some states off from moves of one variable at a time.

    They cannot if each variable has a safe state, to which it can move whatever the states of the others: all joint
    states then lead to the same one. The cost of a state is the sum of the most that each table can lose by it.
    """
    logs, starts, arities = factors.log_tables, factors.table_starts, np.diff(factors.scope_starts)
    spans = np.maximum.reduceat(logs, starts[:-1]) - np.minimum.reduceat(logs, starts[:-1])
    at_risk = np.bincount(factors.scopes, np.repeat(spans, arities), len(factors.sizes)) > RARE_MOVE
    costs, holders = np.zeros(factors.state_starts[-1]), np.repeat(np.arange(len(arities)), arities)
    for at in np.flatnonzero(at_risk[factors.scopes]).tolist():
        f, v = holders[at], factors.scopes[at]
        before = factors.sizes[factors.scopes[factors.scope_starts[f] : at]].prod()
        table = logs[starts[f] : starts[f + 1]].reshape(before, factors.sizes[v], -1)
        rows = table.swapaxes(1, 2)[table.max(axis=1) > -np.inf]
        own = costs[factors.state_starts[v] : factors.state_starts[v + 1]]
        own += (rows.max(axis=1, keepdims=True) - rows).max(axis=0)
        if own.min() > RARE_MOVE:
            return True
    return False


def single_variables(factors: Factors) -> Blocking:
    return _compiled(factors, [[[v] for v in np.flatnonzero(factors.sizes > 1).tolist()]])


def growing_blocks(factors: Factors, rng: np.random.Generator) -> Iterator[Blocking]:
    """Ever larger blocks, while they are affordable. The first are large enough for the model's own tables, if any are.

    Each level has several random partitions, so that variables which one of them parts are joined in another.
    """
    neighbours, free = _neighbours(factors), np.flatnonzero(factors.sizes > 1).tolist()
    count = min(max(20_000 // max(len(free), 1), 2), MOST_PARTITIONS)
    largest = np.diff(factors.table_starts).max(initial=1)
    first = min(int(np.searchsorted(TABLE_LIMITS, 4 * largest)), len(TABLE_LIMITS) - 1)

    def at_level(level: int) -> Blocking:
        partitions: list[Partition] = []
        times_cut = np.zeros(len(neighbours))
        while len(partitions) < count and not (partitions and len(partitions[-1]) <= 1):
            partitions.append([])
            rest = free
            while rest:
                cut_weights = rng.uniform(0.5, 1, len(neighbours)) / (1 + times_cut)
                block, rest = _carve(rest, neighbours, factors, TABLE_LIMITS[level], cut_weights.tolist())
                partitions[-1].append(block)
                times_cut[rest] += 1
        return _compiled(factors, partitions if len(partitions[-1]) > 1 else partitions[-1:])

    def affordable(blocking: Blocking) -> bool:
        return blocking.sweep_work <= MAX_SWEEP_COST and blocking.table_work <= MAX_TABLE_COST

    blocking, level = at_level(first), first
    while level > 0 and not affordable(blocking):
        level -= 1
        blocking = at_level(level)
    yield blocking
    while first <= level < len(TABLE_LIMITS) - 1 and len(blocking.partitions) > 1 and affordable(blocking):
        level += 1
        blocking = at_level(level)
        if affordable(blocking):
            yield blocking


def _neighbours(factors: Factors) -> list[set[int]]:
    """For each variable, the others that share a factor with it."""
    neighbours: list[set[int]] = [set() for _ in factors.sizes]
    for scope in scopes_of(factors):
        for v in scope:
            neighbours[v].update(scope)
    return [others - {v} for v, others in enumerate(neighbours)]


def _carve(
    variables: list[int], neighbours: list[set[int]], factors: Factors, limit: int, cut_weights: list[float]
) -> tuple[list[int], list[int]]:
    """A block of `variables`, in elimination order, and the rest of them.

    The variable with the smallest table is eliminated next. While even that table is over the limit, one of its
    variables is cut out of the block: the one whose own table has the most bits, times its `cut_weights`.
    """
    members, bits = set(variables), np.log2(factors.sizes).tolist()
    linked = {v: neighbours[v] & members for v in variables}
    table_bits = {v: bits[v] + math.fsum(bits[u] for u in linked[v]) for v in variables}
    heap = sorted((table_bits[v], v) for v in variables)  # ties go in the model's order, which is kind to the cache
    block: list[int] = []
    rest: list[int] = []
    while linked:
        cost, v = heap[0]
        if v not in linked or cost != table_bits[v]:
            heapq.heappop(heap)
            continue
        fits = cost <= math.log2(limit) + 1e-6 or not linked[v]
        if not fits:
            v = max(sorted({v, *linked[v]}), key=lambda u: table_bits[u] * cut_weights[u])
        (block if fits else rest).append(v)
        around = linked.pop(v)
        for u in around:
            linked[u].remove(v)
            added = around - linked[u] - {u} if fits else set()
            linked[u] |= added
            table_bits[u] += math.fsum(bits[w] for w in added) - bits[v]
            heapq.heappush(heap, (table_bits[u], u))
    return block, rest


def _compiled(factors: Factors, partitions: list[Partition]) -> Blocking:
    """Put each factor, and then each message, in the bucket of the first of its variables to be eliminated."""
    blocks = list(chain.from_iterable(partitions))
    variables = np.array(list(chain.from_iterable(blocks)), dtype=np.int64)
    scopes: list[list[int]] = [[] for _ in variables] + scopes_of(factors)
    holders: list[list[int]] = [[] for _ in factors.sizes]
    for table, scope in enumerate(scopes):
        for v in scope:
            holders[v].append(table)
    inputs: list[list[int]] = [[] for _ in variables]
    varies = [False] * len(scopes)  # whether a message depends on variables outside its block
    block_starts = starts_of([len(block) for block in blocks])
    for block, first in zip(blocks, block_starts.tolist(), strict=False):
        bucket_of = {v: b for b, v in enumerate(block, first)}
        placed: set[int] = set()
        for v, b in bucket_of.items():
            inputs[b] += [table for table in holders[v] if table not in placed]
            placed.update(holders[v])
            involved = {u for table in inputs[b] for u in scopes[table]} - {v}
            scopes[b] = sorted((u for u in involved if u in bucket_of), key=bucket_of.__getitem__)
            varies[b] = len(scopes[b]) < len(involved) or any(varies[table] for table in inputs[b])
            if scopes[b]:
                inputs[bucket_of[scopes[b][0]]].append(b)
    tables = pack(factors.sizes, scopes, factors.log_tables)
    entries = np.diff(tables.table_starts[: len(variables) + 1]) * factors.sizes[variables]
    input_counts = np.array([len(each) for each in inputs], dtype=np.int64)
    buckets = Buckets(
        tables,
        variables,
        starts_of(input_counts),
        np.array(list(chain.from_iterable(inputs)), dtype=np.int64),
        starts_of(entries),
        starts_of(entries * input_counts),
        block_starts,
        starts_of([len(partition) for partition in partitions]),
    )
    work = entries * (ENTRY_WORK + input_counts) + BUCKET_WORK * input_counts
    sweep_work = (work @ np.array(varies[: len(variables)]) + BUCKET_WORK * len(variables)) / len(partitions)
    return Blocking(partitions, buckets, float(sweep_work), float(work.sum()))
