"""Sum-product and max-product on a tree of buckets.

Messages go up to the roots, each scaled to a largest entry of 1. On the way back, each is overwritten by
P(its scope) / itself, which makes its bucket's product a probability; or else each variable's state is chosen
given those chosen already. A bucket works on plain weights where the spans of its inputs prove that no product can
underflow, and on logs elsewhere. On the way back, only what is below 1e-308 as a probability can be lost.
"""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.buckets import Tree
from bridge.engines.builtin.kernels.contraction import MAXIMUM, SUM, SUM_OF_LOGS, contract
from bridge.engines.builtin.kernels.entrywise import add, convert, divide, fill, negate, scale_weights, shift_logs
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.workspace import Layout, Workspace

# exp(-640) is 1e-278: far enough from the least float, and its inverse from the greatest.
_SAFE_SPAN = 640.0


class Job(NamedTuple):
    """Each row holds some variables at a state, and has -1 for the others. An output of size 0 is not wanted."""

    rows: Ints  # [row, variable]
    row_weights: Floats
    likelihoods: Floats  # [row, entry]: each row's own logs for the last entries of the factors' tables
    maximized: Bools  # [variable]; the others are summed out, and must come first in the order
    wanted: Bools  # the buckets to visit on the way back
    uniforms: Floats  # [row, variable, draw]
    log_z: Floats  # [row], less the workspace's log scale; the best log weight when maximizing
    marginals: Floats  # [row, flat state], zero on entry
    counts: Floats  # laid out like the factors' tables: the weighted sum over rows of P(scope)
    beliefs: Floats  # laid out like `likelihoods`: each row's own part of the counts, unweighted; zero on entry
    states: Ints  # [row, variable, draw]
    regrets: Floats  # [row, draw]: how far each of the best states lies below the best; on entry inf, ..., inf, 0
    heap: Ints  # [row, draw]: the draws as a binary heap with the largest regret on top; on entry 0, 1, ...
    meter: Floats


def _work(factors: Factors, tree: Tree, layout: Layout, space: Workspace, job: Job) -> float:
    """For each row: the calls of NumPy on each table, the entries that those go through, and the choices of states."""
    choices = job.states.shape[2] * (len(tree.cliques) + factors.state_starts[-1])
    return len(job.rows) * (25 * len(tree.inputs) + tree.work / 200 + choices)


@compiled(work=_work, only_indexes=True, allocates=False)
def run(factors: Factors, tree: Tree, layout: Layout, space: Workspace, job: Job) -> None:
    """Fill in the job's outputs. An impossible row gets a log Z of -inf and nothing else."""
    last = len(layout.segment_starts) - 2
    for r in range(len(job.rows)):
        row = job.rows[r]
        for v in range(len(row)):
            space.sizes[v] = tree.sizes[v] if row[v] < 0 else 1
        job.log_z[r] = _set_likelihoods(factors, space, job.likelihoods[r])
        for b in range(len(row)):
            job.log_z[r] += _send_up(factors, tree, space, job, row, b)
            if job.log_z[r] == -np.inf or job.meter[1]:
                break
        if job.log_z[r] == -np.inf:
            continue
        fill(space.store[space.beliefs if len(job.counts) else space.marginals : space.spare], 0.0)
        for segment in range(last, -1, -1):
            first, end = layout.segment_starts[segment], layout.segment_starts[segment + 1]
            for b in range(first, end if segment < last else first):
                if not layout.kept[b] and not job.meter[1]:
                    _send_up(factors, tree, space, job, row, b)
            for b in range(end - 1, first - 1, -1):
                if job.meter[1]:
                    return
                if job.states.size:
                    _choose(factors, tree, space, job, r, b)
                elif job.wanted[b]:
                    _send_down(factors, tree, space, job, row, b)
        add(job.counts, job.row_weights[r], space.store[space.beliefs : space.beliefs + len(job.counts)])
        add(job.beliefs[r], 1.0, space.store[space.marginals - job.beliefs.shape[1] : space.marginals])
        for v in range(len(row) if job.marginals.size else 0):
            total, states = 0.0, range(factors.state_starts[v], factors.state_starts[v + 1])
            for state in states:
                total += space.store[space.marginals + state]
            for state in states:
                job.marginals[r, state] = space.store[space.marginals + state] / total if total else 0.0


@compiled(allocates=False)
def _set_likelihoods(factors: Factors, space: Workspace, logs: Floats) -> float:
    """Put these logs in the last factors, each scaled to a largest entry of 1. Returns the log of the scales."""
    first, f, log_scale = space.weights - len(logs), len(factors.table_starts) - 2, 0.0
    while f >= 0 and factors.table_starts[f] >= first:
        start, end = factors.table_starts[f], factors.table_starts[f + 1]
        top, space.spans[~f] = shift_logs(logs[start - first : end - first], space.store[start:end])
        convert(space.store[start:end], space.store[space.weights + start : space.weights + end], False)
        log_scale += top
        f -= 1
    return log_scale


@compiled(allocates=False)
def _send_up(factors: Factors, tree: Tree, space: Workspace, job: Job, row: Ints, b: int) -> float:
    """Compute the bucket's message, and return the log of what it was divided by."""
    span, maximize = 0.0, job.maximized[tree.order[b]]
    for table in tree.inputs[tree.input_starts[b] : tree.input_starts[b + 1]]:
        span += space.spans[table]
    in_logs = space.bucket_in_logs[b] = space.message_in_logs[b] = maximize or span > _SAFE_SPAN
    axes, inputs = _load(factors, tree, space, row, b)
    entries = _aim_at_message(tree, space, row, inputs, b, space.places[b])
    message = space.store[space.places[b] : space.places[b] + entries]
    fill(message, -np.inf if in_logs else 0.0)
    mode, start = (MAXIMUM, 0.0) if in_logs else (SUM, 1.0)
    contract(space.store, space.operands, axes, inputs, inputs + 1, mode, start, job.meter)
    if in_logs and not maximize:  # log sum exp, by a second pass that takes off the maxima
        lift = space.store[space.spare : space.spare + entries]
        negate(message, lift)
        fill(message, 0.0)
        _aim_at_message(tree, space, row, inputs, b, space.spare)
        _aim_at_message(tree, space, row, inputs + 1, b, space.places[b])
        contract(space.store, space.operands, axes, inputs + 1, inputs + 2, int(SUM_OF_LOGS), start, job.meter)
        convert(message, message, True)
        add(message, -1.0, lift)
    space.shifts[b], space.spans[b] = shift_logs(message, message) if in_logs else scale_weights(message)
    return space.shifts[b]


@compiled(allocates=False)
def _send_down(factors: Factors, tree: Tree, space: Workspace, job: Job, row: Ints, b: int) -> None:
    """Sum the bucket's probabilities onto its variable, its factors and its children."""
    in_logs, store = space.bucket_in_logs[b], space.store
    axes, inputs = _load(factors, tree, space, row, b)
    _convert(space, b, _aim_at_message(tree, space, row, inputs, b, space.places[b]), in_logs)
    _aim(
        space,
        row,
        inputs + 1,
        space.marginals + factors.state_starts[tree.order[b]],
        tree.order[b : b + 1],
        factors.sizes,
    )
    tables, spare = inputs + 2, space.spare
    own_inputs = tree.inputs[tree.input_starts[b] : tree.input_starts[b + 1]]
    for table in own_inputs:
        if table >= 0 and job.wanted[table]:
            spare += _aim_at_message(tree, space, row, tables, table, spare)
            tables += 1
        elif table < 0 and len(job.counts):
            _aim_at_factor(factors, space, row, tables, ~table, space.beliefs)
            tables += 1
    fill(store[space.spare : spare], 0.0)
    mode, start = (SUM_OF_LOGS, -space.shifts[b]) if in_logs else (SUM, np.exp(-space.shifts[b]))
    contract(store, space.operands, axes, inputs + 1, tables, mode, start, job.meter)
    spare = space.spare
    for child in own_inputs:
        if child >= 0 and job.wanted[child]:
            entries = _aim_at_message(tree, space, row, inputs, child, spare)
            divide(store[spare : spare + entries], store[space.places[child] : space.places[child] + entries], in_logs)
            spare += entries


@compiled(allocates=False)
def _choose(factors: Factors, tree: Tree, space: Workspace, job: Job, r: int, b: int) -> None:
    """For each draw, pick the state of the bucket's variable given the states of its message's scope."""
    v, states, operands, in_logs = tree.order[b], job.states[r], space.operands, space.bucket_in_logs[b]
    maximize = job.maximized[v]
    if space.sizes[v] == 1 or (job.regrets.size and not maximize):
        for draw in range(states.shape[1]):
            states[v, draw] = max(job.rows[r, v], 0)
        return
    _, inputs = _load(factors, tree, space, job.rows[r], b)
    scope, weights = (
        tree.cliques[tree.clique_starts[b] + 1 : tree.clique_starts[b + 1]],
        operands.block[: space.sizes[v]],
    )
    for draw in range(states.shape[1]):
        states[v, draw] = -1
    for draw in range(states.shape[1]):
        if maximize and (states[v, draw] >= 0 or job.regrets[r, draw] == np.inf):
            continue
        fill(weights, 0.0 if in_logs else 1.0)
        for t in range(inputs):
            at = operands.bases[t]
            for u in scope:
                if space.sizes[u] > 1:
                    at += states[u, draw] * operands.strides[t, space.axis_of[u]]
            for state in range(len(weights)):
                entry = space.store[at + state * operands.strides[t, 0]]
                weights[state] = weights[state] + entry if in_logs else weights[state] * entry
        if in_logs:
            shift_logs(weights, weights)
        if maximize:
            _branch(states, job.regrets[r], job.heap[r], v, draw, weights)
            continue
        total = 0.0
        for state, weight in enumerate(weights):  # to running totals
            total += np.exp(weight) if in_logs else weight
            weights[state] = total
        state = 0
        while state < len(weights) - 1 and weights[state] <= job.uniforms[r, v, draw] * total:
            state += 1
        states[v, draw] = state


@compiled(allocates=False)
def _branch(states: Ints, regrets: Floats, heap: Ints, v: int, draw: int, logs: Floats) -> None:
    """Give the draw the best state of v, and let each other state replace the worst draw, if it beats that.

    The messages make `logs` the exact cost of each state, given the best choice of all that follow. So the k best
    joint states always grow from the k best partial ones, and this beam search is exact.
    """
    for state, log_weight in enumerate(logs):
        worst = heap[0]
        if log_weight == 0.0 and states[v, draw] < 0:
            states[v, draw] = state
        elif regrets[draw] - log_weight < regrets[worst]:
            for u in range(len(states)):
                states[u, worst] = states[u, draw]
            states[v, worst], regrets[worst] = state, regrets[draw] - log_weight
            node = 0
            while 2 * node + 1 < len(heap):
                child = 2 * node + 1
                if child + 1 < len(heap) and regrets[heap[child + 1]] > regrets[heap[child]]:
                    child += 1
                if regrets[heap[child]] <= regrets[worst]:
                    break
                heap[node], node = heap[child], child
            heap[node] = worst


@compiled(allocates=False)
def _load(factors: Factors, tree: Tree, space: Workspace, row: Ints, b: int) -> tuple[int, int]:
    """Make the bucket's inputs the first operands. Returns the numbers of axes and of inputs."""
    axes, in_logs = 0, space.bucket_in_logs[b]
    for v in tree.cliques[tree.clique_starts[b] : tree.clique_starts[b + 1]]:
        if space.sizes[v] > 1:
            space.axis_of[v], space.operands.shape[axes] = axes, space.sizes[v]
            axes += 1
    inputs = tree.inputs[tree.input_starts[b] : tree.input_starts[b + 1]]
    for t, table in enumerate(inputs):
        if table < 0:
            _aim_at_factor(factors, space, row, t, ~table, 0 if in_logs else space.weights)
        else:
            _convert(space, table, _aim_at_message(tree, space, row, t, table, space.places[table]), in_logs)
    return axes, len(inputs)


@compiled(inline=True, allocates=False)
def _aim(space: Workspace, row: Ints, t: int, base: int, scope: Ints, sizes: Ints) -> int:
    """Make operand t the C-ordered table at `base`, whose variables have these `sizes`. Returns its entries."""
    strides, entries = space.operands.strides, 1
    for axis in range(strides.shape[1]):
        strides[t, axis] = 0
    for at in range(len(scope) - 1, -1, -1):
        v = scope[at]
        if space.sizes[v] > 1:
            strides[t, space.axis_of[v]] = entries
        elif sizes[v] > 1:
            base += entries * row[v]
        entries *= sizes[v]
    space.operands.bases[t] = base
    return entries


@compiled(inline=True, allocates=False)
def _aim_at_factor(factors: Factors, space: Workspace, row: Ints, t: int, f: int, part: int) -> None:
    scope = factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]]
    _aim(space, row, t, part + factors.table_starts[f], scope, factors.sizes)


@compiled(inline=True, allocates=False)
def _aim_at_message(tree: Tree, space: Workspace, row: Ints, t: int, b: int, base: int) -> int:
    return _aim(space, row, t, base, tree.cliques[tree.clique_starts[b] + 1 : tree.clique_starts[b + 1]], space.sizes)


@compiled(inline=True, allocates=False)
def _convert(space: Workspace, b: int, entries: int, to_logs: bool) -> None:
    if space.message_in_logs[b] != to_logs:
        space.message_in_logs[b] = to_logs
        message = space.store[space.places[b] : space.places[b] + entries]
        convert(message, message, to_logs)
