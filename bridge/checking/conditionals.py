"""Tests discrete draws against the model's own tables, at any size and with no exact answer.

Under the right distribution, an event is as frequent as the average of its probability given all variables but one:
1[event] - P(event | the rest) has mean zero (a Stein identity). That probability needs only the tables round one
variable. The tables are read as `enumeration` reads them, so a fault in another engine cannot hide here.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import critical_value
from bridge.answers.events import Events, Layout, layout_of
from bridge.answers.traces import Draws
from bridge.answers.verdict import Flaw
from bridge.checking.batch_means import Batches, in_batches, scores
from bridge.checking.ladder import CORRELATED, Balance
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.errors import BridgeError, ImpossibleEvidence
from bridge.core.jit import compiled
from bridge.core.names import listing
from bridge.engines import enumeration
from bridge.models.spec import Discrete

#: Variables that are tested together, as a block, have at most this many joint states.
LARGEST_BLOCK = 64

#: The table that looks worst is tested again, with a block round it, if its z score is above this.
SUSPICIOUS = 2.0

#: Fewer batches are used where batches times events would pass this.
MOST_SUMS = 3e7


class Blocks(NamedTuple):
    """Sets of variables whose conditional distribution is worked out.

    Block b has the links `link_starts[b]:link_starts[b + 1]`, one to each scope that shares a variable with it. The
    block's joint state j adds `offsets[offset_starts[link] + j]` to the entry number in `scopes[link]`.
    """

    layout: Layout
    link_starts: Ints
    scopes: Ints
    offset_starts: Ints
    offsets: Ints


class Outcome(NamedTuple):
    """The most significant flaw, each scope's largest z score, and each event's sum of squared batch excesses."""

    flaw: Flaw | None
    scores: Floats
    squares: Floats


class Tables:
    """The log weight of each event: the model's tables cut down to the evidence, and summed where scopes coincide."""

    def __init__(self, problem: Discrete) -> None:
        self.events = events = problem.derived(Events)
        self.log_weights = np.zeros(len(events.tested))
        fixed = dict.fromkeys(np.flatnonzero(problem.variables.sizes == 1).tolist(), 0) | problem.observed
        self.open = [v for v in range(len(problem.variables)) if v not in fixed]
        numbers = {scope: s for s, scope in enumerate(events.scopes)}
        for scope, table in enumeration.log_tables(problem):
            kept = [v for v in scope if v not in fixed]
            if len(kept) < len(scope):
                table = table[tuple(fixed.get(v, slice(None)) for v in scope)]
            if kept and tuple(sorted(kept)) not in numbers:
                place = listing(problem.names[v] for v in kept)
                raise BridgeError(f"Enumeration reads a table on {place}, which the other engines do not have.")
            if kept:
                events.table(self.log_weights, numbers[tuple(sorted(kept))])[...] += table.transpose(np.argsort(kept))
            elif table == -np.inf:
                raise ImpossibleEvidence
        for v, state in fixed.items():
            self.log_weights[problem.variables.span(v)] = -np.inf
            self.log_weights[problem.variables.starts[v] + state] = 0.0

    def entries_of(self, states: Draws) -> Ints:
        """[scope, draw]: the event of each scope in which each of `states[variable, draw]` lies."""
        layout = self.events.layout
        return layout.entry_starts[:-1, None] + _joint_states(layout, states, 0, states.shape[1])

    def log_weights_of(self, states: Draws) -> Floats:
        """The log weight of each of `states[variable, draw]`, less a constant."""
        parts = np.array_split(states, max(states.shape[1] // 256, 1), axis=1)
        return np.concatenate([self.log_weights[self.entries_of(part.copy())].sum(axis=0) for part in parts])

    @cached_property
    def singles(self) -> Blocks:
        return self._linked([(v,) for v in self.open])

    @cached_property
    def tied(self) -> Blocks | None:
        """The scopes of the tables in which one variable is a function of the others, so that it cannot move alone."""
        events, starts, found = self.events, self.events.layout.entry_starts, []
        possible = self.log_weights > -np.inf
        with_zeros = np.logical_or.reduceat(~possible, starts[:-1]) & (np.diff(starts) <= LARGEST_BLOCK)
        for s in np.flatnonzero(with_zeros).tolist():
            table = events.table(possible, s)
            if table.ndim > 1 and any(table.sum(axis).max() == 1 for axis in range(table.ndim)):
                found.append(events.scopes[s])
        return self._linked(found) if found else None

    def around(self, suspect: int) -> Blocks:
        """One block, which grows from the variables of a scope to their neighbours as far as it may."""
        singles, sizes, scopes = self.singles, self.events.variables.sizes, self.events.scopes
        block: list[int] = []
        waiting = list(scopes[suspect])
        for v in waiting:
            if v not in block and (not block or sizes[[*block, v]].prod() <= LARGEST_BLOCK):
                block.append(v)
                b = self.open.index(v)
                waiting += [u for s in singles.scopes[slice(*singles.link_starts[b : b + 2])] for u in scopes[s]]
        return self._linked([block])

    def _linked(self, blocks: Sequence[Sequence[int]]) -> Blocks:
        from scipy.sparse import csr_array

        def membership(of: Layout) -> csr_array:
            shape = len(of.scope_starts) - 1, len(of.sizes)
            return csr_array((np.ones(len(of.members)), of.members, of.scope_starts), shape)

        layout = layout_of(self.events.variables.sizes, blocks)
        shared = (membership(layout) @ membership(self.events.layout).T).tocsr()
        link_starts, scopes = shared.indptr.astype(np.int64), shared.indices.astype(np.int64)
        offset_starts = starts_of(np.repeat(np.diff(layout.entry_starts), np.diff(link_starts)))
        linked = Blocks(layout, link_starts, scopes, offset_starts, np.zeros(offset_starts[-1], np.int64))
        _fill_offsets(self.events.layout, linked)
        return linked


def balance_of(tables: Tables, draws: Draws, ess: float) -> Balance:
    """Test `draws[variable, chain, draw]`, all of positive weight, whose smallest effective sample size is `ess`."""
    events, variables = tables.events, tables.events.variables
    batches = in_batches(draws, ess, int(MOST_SUMS / len(tables.log_weights)))
    flaw, found, squares = _test(tables, tables.singles, batches)
    joint_flaw = None
    if flaw is None and tables.tied is not None:
        joint_flaw, _, more = _test(tables, tables.tied, batches)
        squares += more
    # Strong tables hide a fault from single variables. Blocks find it, but cannot tell it from a trapped chain.
    if flaw is None and joint_flaw is None and ess >= CORRELATED * draws[0].size and found.max() > SUSPICIOUS:
        joint_flaw = _test(tables, tables.around(int(found.argmax())), batches, pool=False).flaw
    covered = "Each variable follows its conditional given the others."
    silent = np.add.reduceat(squares, events.layout.entry_starts[:-1])[: len(variables)] < 1e-12
    if untested := [variables.names[v] for v in np.flatnonzero(silent) if np.ptp(batches.draws[v])]:
        covered += f" That says nothing about {listing(untested, 3)}, which the other variables always determine."
    return Balance(covered, flaw, joint_flaw)


def _test(tables: Tables, blocks: Blocks, batches: Batches, *, pool: bool = True) -> Outcome:
    """The excesses are tested event by event, and also weighted by the log weights, for each table and for all at once.

    The weighted sums are the most sensitive to a table that is too strong or too weak. The sum for all at once is left
    out for a block that was chosen because it looked wrong.
    """
    events, starts = tables.events, tables.events.layout.entry_starts
    possible, lengths = tables.log_weights > -np.inf, np.diff(starts)
    weights = np.where(possible, tables.log_weights, 0.0)
    totals, squares, by_table = np.zeros(len(weights)), np.zeros(len(weights)), []
    for first, end in zip(batches.edges[:-1], batches.edges[1:], strict=True):
        excess = _excess(events.layout, tables.log_weights, blocks, batches.draws, first, end)
        totals += excess
        squares += excess**2
        by_table.append(np.add.reduceat(excess * weights, starts[:-1]))
    weighted = np.array(by_table)

    links = np.bincount(blocks.scopes, minlength=len(lengths))
    lightest = np.minimum.reduceat(np.where(possible, weights, np.inf), starts[:-1])
    spans = np.maximum(np.maximum.reduceat(tables.log_weights, starts[:-1]) - lightest, 0)
    jumps = batches.slowdown * links
    of_events = scores(totals, squares, np.repeat(jumps, lengths))
    of_tables = scores(weighted.sum(axis=0), (weighted**2).sum(axis=0), jumps * spans)
    pooled = weighted.sum(axis=1)
    of_all = scores(pooled.sum(), pooled @ pooled, (jumps * spans).max())

    event, s = int(of_events.argmax()), int(of_tables.argmax())
    one_event = of_events[event] > critical_value(3 * int((possible & events.tested).sum()))
    one_table = of_tables[s] > critical_value(3 * len(links))
    of_scopes = np.maximum(np.maximum.reduceat(of_events, starts[:-1]), of_tables)
    if not (one_event or one_table or (pool and of_all > critical_value(3))):
        return Outcome(None, of_scopes, squares)
    if not one_event:
        event = int(starts[s] + of_events[starts[s] : starts[s + 1]].argmax())
    seen = events.indicator(batches.draws, event).mean()
    implied = seen - totals[event] / np.repeat(links, lengths)[event] / batches.draws.shape[1]
    text = (
        f"{events.label(event)} is {seen:.4g} in the draws, but the model's tables make it {max(implied, 0):.4g}, "
        "given the draws of the other variables."
    )
    if not (one_event or one_table):
        side = "more" if pooled.sum() > 0 else "less"
        text = f"Over all tables, the draws favour heavy entries {side} than the model does. For example, {text}"
    return Outcome(Flaw(text, events.named(event)), of_scopes, squares)


@compiled
def _fill_offsets(tables: Layout, blocks: Blocks) -> None:
    layout, sizes = blocks.layout, tables.sizes
    places = np.zeros(len(sizes), np.int64)
    for b in range(len(blocks.link_starts) - 1):
        joint_states = 1
        for at in range(layout.scope_starts[b + 1] - 1, layout.scope_starts[b] - 1, -1):
            places[layout.members[at]] = joint_states
            joint_states *= sizes[layout.members[at]]
        for link in range(blocks.link_starts[b], blocks.link_starts[b + 1]):
            s, stride = blocks.scopes[link], 1
            for at in range(tables.scope_starts[s + 1] - 1, tables.scope_starts[s] - 1, -1):
                v = tables.members[at]
                for j in range(joint_states if places[v] else 0):
                    blocks.offsets[blocks.offset_starts[link] + j] += stride * (j // places[v] % sizes[v])
                stride *= sizes[v]
        for at in range(layout.scope_starts[b], layout.scope_starts[b + 1]):
            places[layout.members[at]] = 0


@compiled(work=lambda tables, _, blocks, draws, first, end: (end - first) * (len(blocks.offsets) + len(tables.members)))
def _excess(tables: Layout, log_weights: Floats, blocks: Blocks, draws: Draws, first: int, end: int) -> Floats:
    """For each event: 1[event] - P(event | all outside a block), summed over blocks and `draws[:, first:end]`."""
    entries, states = _joint_states(tables, draws, first, end), _joint_states(blocks.layout, draws, first, end)
    layout, link_starts, scopes, offset_starts, offsets = blocks
    widths, degrees, count = np.diff(layout.entry_starts), np.diff(link_starts), end - first
    excess, chances = np.zeros(len(log_weights)), np.empty((widths.max(), count))
    # A base is the entry of the block's first joint state. Unsigned indices spare Numba a test for negative ones.
    bases, sums = np.empty((degrees.max(), count), np.uint64), np.empty(count)
    for b in range(len(widths)):
        for i in range(degrees[b]):
            s, at = scopes[link_starts[b] + i], offset_starts[link_starts[b] + i]
            for t in range(count):
                bases[i, t] = entries[s, t] - offsets[np.uint64(at + states[b, t])]
            for j in range(widths[b]):
                start = np.uint64(tables.entry_starts[s] + offsets[at + j])
                for t in range(count):
                    chances[j, t] = log_weights[start + bases[i, t]] + (chances[j, t] if i else 0.0)
        for t in range(count):
            drawn = states[b, t]
            own, sums[t] = chances[drawn, t], 0.0
            for j in range(widths[b]):
                chances[j, t] = 1.0 if j == drawn else math.exp(min(chances[j, t] - own, 600.0))
                sums[t] += chances[j, t]
        for j in range(widths[b]):
            for t in range(count):
                chances[j, t] = (states[b, t] == j) - chances[j, t] / sums[t]
        for i in range(degrees[b]):
            s, at = scopes[link_starts[b] + i], offset_starts[link_starts[b] + i]
            for j in range(widths[b]):
                start = np.uint64(tables.entry_starts[s] + offsets[at + j])
                for t in range(count):
                    excess[start + bases[i, t]] += chances[j, t]
    return excess


@compiled(work=lambda layout, draws, first, end: (end - first) * len(layout.members))
def _joint_states(layout: Layout, draws: Draws, first: int, end: int) -> Ints:
    """[scope, draw]: the number of each scope's joint state in `draws[:, first:end]`."""
    numbers = np.zeros((len(layout.scope_starts) - 1, end - first), np.int64)
    for s in range(len(numbers)):
        for at in range(layout.scope_starts[s], layout.scope_starts[s + 1]):
            v = layout.members[at]
            size, states = layout.sizes[v], draws[v, first:end]
            for t in range(end - first):
                numbers[s, t] = numbers[s, t] * size + states[t]
    return numbers
