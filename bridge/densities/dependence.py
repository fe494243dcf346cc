"""Which elements of a PyTensor graph's inputs each element of its outputs reads. Importing this loads PyMC.

PyMC holds many variables in one vector, and their log densities in another. Tables need to know which belong to which.
An operation without a rule here makes every element of its result read all of its inputs, which is always safe.

The sets of an array are an integer array with one more axis, along which each set is listed in rising order and
padded with NONE. A set is cut off at WIDEST members, so that the work is linear in the size of the graph's arrays.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pytensor
    import pytensor.tensor as pt
    from pytensor import scalar
    from pytensor.graph import Apply, Variable
    from pytensor.graph.traversal import ancestors, io_toposort
    from pytensor.raise_op import CheckAndRaise
    from pytensor.tensor import TensorVariable
    from pytensor.tensor.blockwise import Blockwise
    from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
    from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
    from pytensor.tensor.subtensor import (
        AdvancedIncSubtensor,
        AdvancedSubtensor,
        IncSubtensor,
        Subtensor,
    )

    from bridge.densities.indexing import indices_of
    from bridge.densities.numpy_graphs import INTERPRETED

NONE, WIDEST = np.iinfo(np.int64).max, 24

#: Operations that only pick and arrange the elements of their first input, as their other inputs say.
ARRANGING = (DimShuffle, Reshape, SpecifyShape, pt.basic.Alloc, Subtensor, AdvancedSubtensor)


class Reading(NamedTuple):
    """An expression as a flat array, its values in the example, and the `sets[element, :]` that its elements read."""

    expression: TensorVariable
    values: Floats
    sets: Ints


def dependence(
    expressions: Sequence[TensorVariable], example: Mapping[TensorVariable, Floats], traced: Sequence[TensorVariable]
) -> list[Reading]:
    """`example` has a value for each input. The elements of the `traced` ones are numbered from 0.

    An expression whose very length depends on them, as that of `y[:tau]` does, is read as its sum.
    """
    nodes = io_toposort(list(example), list(expressions))
    held = list({each for node in nodes for each in (*node.inputs, *node.outputs)} | {*expressions})
    with np.errstate(all="ignore"):
        evaluate = pytensor.function(list(example), held, mode=INTERPRETED, on_unused_input="ignore")
        values = dict(zip(held, evaluate(*example.values()), strict=True))
    sets: dict[Variable, Ints] = {}
    ragged: dict[Variable, Ints] = {}  # one set for the whole array
    first = 0
    for symbol in traced:
        sets[symbol] = first + np.arange(example[symbol].size).reshape(*example[symbol].shape, 1)
        first += example[symbol].size

    def sets_of(variable: Variable) -> Ints:
        return sets.get(variable, np.zeros((*np.shape(values[variable]), 0), np.int64))

    for node in nodes:
        moved = [each in sets for each in node.inputs]
        is_ragged = any(each in ragged for each in node.inputs) or _sets_a_length(node, moved)
        if not is_ragged and (not any(moved) or isinstance(node.op, Shape | Shape_i)):
            continue
        given = [ragged.get(each, sets_of(each)) for each in node.inputs]
        found = None if is_ragged else _through(node, given, [values[each] for each in node.inputs], moved)
        found = _either([_over(each, None) for each in given]) if found is None else found
        for each in node.outputs if found.shape[-1] else ():
            sets[each] = np.broadcast_to(found, (*np.shape(values[each]), found.shape[-1]))
            if is_ragged and getattr(each.type, "ndim", None) != 0:
                ragged[each] = found
    return [
        Reading(each.sum(keepdims=True), np.ravel(values[each].sum()), ragged[each][None])
        if each in ragged
        else Reading(each, np.ravel(values[each]), _flat(sets_of(each)))
        for each in expressions
    ]


def reads_any(expression: TensorVariable, inputs: Collection[TensorVariable]) -> bool:
    return any(each in inputs for each in ancestors([expression]))


def summands(expression: TensorVariable, traced: Collection[TensorVariable]) -> list[TensorVariable]:
    """Arrays whose elements add up to the sum of the expression's, with sums taken apart where they are plain."""
    node = expression.owner
    if node is None or not reads_any(expression, traced):
        return [expression]
    if isinstance(node.op, pt.math.Sum):
        return summands(node.inputs[0].astype("float64"), traced)
    if not isinstance(node.op, Elemwise) or expression.ndim:
        return [expression]
    operation, inputs = node.op.scalar_op, [each.astype("float64") for each in node.inputs]
    varying = [each for each in inputs if reads_any(each, traced)]
    if isinstance(operation, scalar.Add) or (isinstance(operation, scalar.Cast) and expression.dtype == "float64"):
        return [part for each in node.inputs for part in summands(each, traced)]
    if isinstance(operation, scalar.Sub):
        return [*summands(node.inputs[0], traced), *(-1.0 * part for part in summands(node.inputs[1], traced))]
    scales = isinstance(operation, scalar.Mul | scalar.Neg) or (
        isinstance(operation, scalar.TrueDiv) and varying == inputs[:1]
    )
    if scales and len(varying) == 1:
        factor = node.op(*(np.float64(1) if each is varying[0] else each for each in inputs))
        return [factor * part for part in summands(varying[0], traced)]
    return [expression]


def conjuncts(condition: TensorVariable) -> list[TensorVariable]:
    """Arrays whose elements are all true just when the condition's are."""
    node = condition.owner
    if node is not None and isinstance(node.op, pt.math.All | pt.basic.MakeVector | pt.basic.ScalarFromTensor):
        return [part for each in node.inputs for part in conjuncts(each)]
    return [condition]


def _sets_a_length(node: Apply, moved: list[bool]) -> bool:
    """Whether the shape of a node's result depends on the values of the traced inputs."""
    op = node.op
    if isinstance(op, pt.basic.Nonzero | pt.basic.ARange) or str(op) == "MakeSlice":
        return any(moved)
    if not isinstance(op, ARRANGING) or not any(moved[1:]):
        return False
    if not isinstance(op, Subtensor | AdvancedSubtensor):
        return True
    moving = {each for each, moves in zip(node.inputs[1:], moved[1:], strict=True) if moves}
    return any(
        moving & {index.start, index.stop, index.step}
        if isinstance(index, slice)
        else index in moving and getattr(index.type, "dtype", "bool") == "bool"
        for index in indices_of(node, node.inputs[1:])
    )


def _through(node: Apply, sets: list[Ints], values: list[Any], moved: list[bool]) -> Ints | None:
    """The sets of a node's result, up to broadcasting, from those of its inputs. None if there is no rule."""
    op = node.op
    if isinstance(op, Elemwise):
        return _either(sets)
    if isinstance(op, CAReduce):
        return _over(sets[0], op.axis)
    if isinstance(op, pt.special.Softmax | pt.special.LogSoftmax | pt.extra_ops.CumOp) and op.axis is not None:
        return _over(sets[0], op.axis, keepdims=True)
    if isinstance(op, CheckAndRaise):
        return sets[0]
    if isinstance(op, pt.basic.MakeVector):
        return np.stack(_padded(sets))
    if isinstance(op, pt.basic.Join):
        axis, parts = (op.axis, sets) if hasattr(op, "axis") else (int(values[0]), sets[1:])
        return np.concatenate(_padded(parts), axis % node.outputs[0].ndim)
    if isinstance(getattr(op, "core_op", op), pt.math.Dot) and min(np.ndim(each) for each in values) >= 2:
        return _either([_over(sets[0], -1, keepdims=True), _over(sets[1], -2, keepdims=True)])
    if isinstance(op, Blockwise) and len(node.outputs) == 1:
        batch = op.batch_ndim(node)
        found = _either([_over(each, tuple(range(batch, each.ndim - 1))) for each in sets])
        return np.expand_dims(found, tuple(range(batch, node.outputs[0].ndim)))
    if isinstance(op, IncSubtensor | AdvancedIncSubtensor) and op.set_instead_of_inc and not any(moved[2:]):
        return _arranged(node, sets[:2], values[2:])
    if isinstance(op, ARRANGING) and not any(moved[1:]):
        return _arranged(node, sets[:1], values[1:])
    if isinstance(op, AdvancedSubtensor):
        return _gathered(node, sets, values)
    return None


def _arranged(node: Apply, sets: list[Ints], others: list[Any]) -> Ints:
    """Run the node on the numbers of its data's elements, to see where each one lands."""
    numbered, first = [], 0
    for shape in (each.shape[:-1] for each in sets):
        numbered.append(first + np.arange(math.prod(shape), dtype=np.float64).reshape(shape))
        first += math.prod(shape)
    storage: list[list[Any]] = [[None]]
    node.op.perform(node, [*numbered, *others], storage)
    return np.concatenate([_flat(each) for each in _padded(sets)])[np.asarray(storage[0][0]).astype(np.int64)]


def _gathered(node: Apply, sets: list[Ints], values: list[Any]) -> Ints | None:
    """An element of `array[..., index, ...]` reads its own element of the index, and all that this could pick."""
    indices, sets_of = indices_of(node, values[1:]), dict(zip(node.inputs[1:], sets[1:], strict=True))
    if any(np.asarray(index).dtype == bool for index in indices):
        return None
    parts, reachable, shape = [], sets[0], sets[0].shape[:-1]
    for place, symbol in enumerate(indices_of(node, node.inputs[1:])):
        if isinstance(symbol, TensorVariable) and sets_of[symbol].shape[-1]:
            axis, index = sum(each is not None for each in indices[:place]), np.asarray(indices[place])
            numbers = np.arange(index.size)
            probe = np.moveaxis(np.broadcast_to(numbers, (*shape[:axis], *shape[axis + 1 :], index.size)), -1, axis)
            used = probe[(*indices[:place], numbers.reshape(index.shape), *indices[place + 1 :])]
            parts.append(_flat(sets_of[symbol])[used])
            reachable = _over(reachable, axis, keepdims=True)
    return _either([*parts, np.broadcast_to(reachable, (*shape, reachable.shape[-1]))[indices]])


def _flat(sets: Ints) -> Ints:
    return sets.reshape(math.prod(sets.shape[:-1]), sets.shape[-1])


def _padded(sets: Sequence[Ints]) -> list[Ints]:
    width = max(each.shape[-1] for each in sets)
    return [np.concatenate([each, np.full((*each.shape[:-1], width - each.shape[-1]), NONE)], -1) for each in sets]


def _either(sets: Sequence[Ints]) -> Ints:
    """The union, element by element, of arrays that broadcast."""
    filled = [each for each in sets if each.shape[-1]] or list(sets[:1])
    if len(filled) == 1:
        return filled[0]
    shape = np.broadcast_shapes(*(each.shape[:-1] for each in filled))
    return tidied(np.concatenate([np.broadcast_to(each, (*shape, each.shape[-1])) for each in filled], -1))


def _over(sets: Ints, axes: Any, keepdims: bool = False) -> Ints:
    """The union along some axes of the array, or along all."""
    count = sets.ndim - 1
    axes = tuple(range(count)) if axes is None else tuple(int(axis) % count for axis in np.atleast_1d(axes))
    last = np.moveaxis(sets, axes, range(count - len(axes), count))
    found = tidied(last.reshape(*last.shape[: count - len(axes)], math.prod(last.shape[count - len(axes) :])))
    return np.expand_dims(found, axes) if keepdims else found


def tidied(members: NDArray[np.int64]) -> Ints:
    """Sets from lists of members in any order, with repeats."""
    members = np.sort(members, axis=-1)
    members[..., 1:][members[..., 1:] == members[..., :-1]] = NONE
    members.sort(axis=-1)
    return members[..., : min(int((members < NONE).sum(axis=-1).max(initial=0)), WIDEST)]
