"""The inner loop of exact inference: combine some tables over a clique, and reduce the result into others.

The clique's own table is never stored. It is formed one block at a time, in a buffer that stays in the cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

#: Inputs are weights and outputs sum them; inputs are logs and outputs sum their exp; or logs, and their maximum.
SUM, SUM_OF_LOGS, MAXIMUM = 0, 1, 2

BLOCK = 1024
_SHORTEST_RUN = 8
_NUMPY_BLOCK = 2**15

# Indices are unsigned so that Numba does not test them for being negative, which would keep loops from vectorizing.
_at = np.uint64


class Operands(NamedTuple):
    """Tables in one store. Entry x of the clique is entry `bases[t] + x . strides[t]` of the store for table t."""

    shape: Ints
    strides: Ints  # [table, axis]
    bases: Ints
    # The rest is scratch. Within a block, table t is read in runs of `runs[t]` entries, `steps[t]` (0 or 1) apart,
    # which start at `offsets[offset_starts[t]:offset_starts[t + 1]]`.
    runs: Ints
    steps: Ints
    offset_starts: Ints
    offsets: NDArray[np.uint64]
    digits: Ints
    block: Floats


def operands_for(axes: int, tables: int, offsets: int, block: int) -> Operands:
    """Room for the most that any one contraction needs."""
    shape, digits = np.empty((2, axes), np.int64)
    bases, runs, steps, offset_starts = np.zeros((4, tables + 1), np.int64)
    strides = np.empty((tables, axes), np.int64)
    return Operands(shape, strides, bases, runs, steps, offset_starts, np.empty(offsets, _at), digits, np.empty(block))


def _contract_in_numpy(
    store: Floats, operands: Operands, axes: int, inputs: int, tables: int, mode: int, start: float, meter: Floats
) -> None:
    """Each table is a view of the store with the clique's axes. An output has length 1 on those that it lacks."""
    shape, views = operands.shape[:axes].tolist(), []
    for t, strides in enumerate((operands.strides[:tables, :axes] * store.itemsize).tolist()):
        own = shape if t < inputs else [size if strides[axis] else 1 for axis, size in enumerate(shape)]
        views.append(np.ndarray(own, np.float64, store, operands.bases[t] * store.itemsize, strides))
    _contract_views(shape, views, inputs, mode, start, meter)


def _contract_views(shape: list[int], views: list[Floats], inputs: int, mode: int, start: float, meter: Floats) -> None:
    if len(shape) > 1 and math.prod(shape) > _NUMPY_BLOCK:
        for state in range(0 if meter[1] else shape[0]):
            _contract_views(shape[1:], [view[state % len(view)] for view in views], inputs, mode, start, meter)
        return
    combine, gather = np.multiply if mode == SUM else np.add, np.maximum if mode == MAXIMUM else np.add
    block = np.empty(shape)
    block.fill(start)
    for view in views[:inputs]:
        combine(block, view, out=block)
    if mode == SUM_OF_LOGS:
        np.exp(block, out=block)
    for view in views[inputs:]:
        lacking = tuple([axis for axis, size in enumerate(view.shape) if size == 1])
        gather(view, gather.reduce(block, lacking, keepdims=True), out=view)


@compiled(in_numpy=_contract_in_numpy, allocates=False)
def contract(
    store: Floats, operands: Operands, axes: int, inputs: int, tables: int, mode: int, start: float, meter: Floats
) -> None:
    """Combine `start` and the first `inputs` tables, and accumulate the result into the rest.

    Adds the work done to `meter[0]`, and gives up as soon as another thread sets `meter[1]`.
    """
    shape, bases, block = operands.shape, operands.bases, operands.block
    outer, length, blocks = axes, 1, 1
    while outer > 0 and (outer == axes or length * shape[outer - 1] <= BLOCK):
        outer -= 1
        length *= shape[outer]
    for axis in range(outer):
        operands.digits[axis] = 0
        blocks *= shape[axis]
    for t in range(tables):
        _find_runs(operands, t, outer, axes)
    for done in range(blocks):
        if done % 256 == 255:
            meter[0] += 256.0 * length * tables
            if meter[1]:
                return
        common = start
        for t in range(inputs):
            if operands.runs[t] == length and operands.steps[t] == 0:
                common = common * store[bases[t]] if mode == SUM else common + store[bases[t]]
        if common != (0.0 if mode == SUM else -np.inf):
            for i in range(length):
                block[i] = common
            for t in range(inputs):
                if operands.runs[t] < length or operands.steps[t]:
                    _combine(store, operands, t, mode == SUM)
            if mode == SUM_OF_LOGS:
                for i in range(length):
                    block[i] = np.exp(block[i])
            for t in range(inputs, tables):
                _accumulate(store, operands, t, mode == MAXIMUM)
        # The eliminated variable turns fastest, so that a block of the message is finished while it is cached.
        for turn in range(outer):
            axis = outer - turn if turn else 0
            operands.digits[axis] += 1
            move = 1 if operands.digits[axis] < shape[axis] else 1 - shape[axis]
            for t in range(tables):
                bases[t] += move * operands.strides[t, axis]
            if move == 1:
                break
            operands.digits[axis] = 0


@compiled(inline=True, allocates=False)
def _find_runs(operands: Operands, t: int, outer: int, axes: int) -> None:
    shape, strides, offsets = operands.shape, operands.strides, operands.offsets
    step = min(strides[t, axes - 1], 1) if axes else 0
    run, inner = 1, axes
    while inner > outer and strides[t, inner - 1] == run * step:
        inner -= 1
        run *= shape[inner]
    if run < _SHORTEST_RUN and inner > outer:
        run, inner = 1, axes
    first, count = operands.offset_starts[t], 1
    offsets[first] = 0
    for axis in range(inner - 1, outer - 1, -1):
        for state in range(1, shape[axis]):
            for i in range(count):
                offsets[_at(first + state * count + i)] = offsets[_at(first + i)] + _at(state * strides[t, axis])
        count *= shape[axis]
    operands.runs[t], operands.steps[t], operands.offset_starts[t + 1] = run, step, first + count


@compiled(inline=True, allocates=False)
def _combine(store: Floats, operands: Operands, t: int, multiply: bool) -> None:
    block, base, run, step = operands.block, _at(operands.bases[t]), _at(operands.runs[t]), _at(operands.steps[t])
    offsets = operands.offsets[operands.offset_starts[t] : operands.offset_starts[t + 1]]
    if run == 1 and multiply:
        for i in range(len(offsets)):
            block[i] *= store[base + offsets[i]]
        return
    for r in range(len(offsets)):
        here, there = _at(r) * run, base + offsets[r]
        if not multiply:
            for j in range(run):
                block[here + j] += store[there + j * step]
        elif step:
            for j in range(run):
                block[here + j] *= store[there + j]
        else:
            weight = store[there]
            for j in range(run):
                block[here + j] *= weight


@compiled(inline=True, reorder=True, allocates=False)
def _accumulate(store: Floats, operands: Operands, t: int, maximize: bool) -> None:
    block, base, run, step = operands.block, _at(operands.bases[t]), _at(operands.runs[t]), _at(operands.steps[t])
    offsets = operands.offsets[operands.offset_starts[t] : operands.offset_starts[t + 1]]
    if run == 1 and not maximize:
        for i in range(len(offsets)):
            store[base + offsets[i]] += block[i]
        return
    for r in range(len(offsets)):
        here, there = _at(r) * run, base + offsets[r]
        if maximize:
            for j in range(run):
                store[there + j * step] = max(store[there + j * step], block[here + j])
        elif step:
            for j in range(run):
                store[there + j] += block[here + j]
        else:
            total = 0.0
            for j in range(run):
                total += block[here + j]
            store[there] += total
