"""Which elements of a PyTensor graph's inputs each element of its output depends on. Importing this loads PyMC.

PyMC holds many variables in one vector, and their log densities in another. A network needs to know which belong to
which. A set of input elements is held as the bits of a Python integer. An operation without a rule here makes every
element of its result depend on all of its inputs, which is always safe.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pytensor
    import pytensor.tensor as pt
    from pytensor import scalar
    from pytensor.graph import Apply
    from pytensor.graph.traversal import explicit_graph_inputs, io_toposort
    from pytensor.tensor import TensorVariable
    from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
    from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
    from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

    from bridge.densities.numpy_graphs import INTERPRETED

#: An array of Python integers, each a set of input elements.
Sets = NDArray[np.object_]

#: Operations that only pick and arrange the elements of their first input, as their other inputs say.
ARRANGING = (DimShuffle, Reshape, SpecifyShape, pt.basic.Alloc, Subtensor, AdvancedSubtensor)


def dependence(expression: TensorVariable, example: Mapping[TensorVariable, Floats]) -> Sets:
    """The set for each element of the expression. `example` has a value for each input, whose elements count from 0."""
    nodes = io_toposort(list(example), [expression])
    held = list({each for node in nodes for each in (*node.inputs, *node.outputs)} | {expression})
    with np.errstate(all="ignore"):
        evaluate = pytensor.function(list(example), held, mode=INTERPRETED, on_unused_input="ignore")
        values = dict(zip(held, evaluate(*example.values()), strict=True))
    sets, first = {}, 0
    for symbol, value in example.items():
        sets[symbol] = np.array([1 << bit for bit in range(first, first + value.size)], object).reshape(value.shape)
        first += value.size
    for node in nodes:
        if any(each in sets for each in node.inputs) and not isinstance(node.op, Shape | Shape_i):
            given = [sets.get(each, np.zeros(np.shape(values[each]), object)) for each in node.inputs]
            found = _through(node, given, [values[each] for each in node.inputs])
            sets |= {each: np.broadcast_to(np.asarray(found, object), np.shape(values[each])) for each in node.outputs}
    return sets.get(expression, np.zeros(np.shape(values[expression]), object))


def summands(expression: TensorVariable) -> list[TensorVariable]:
    """Arrays whose elements add up to the sum of the expression's, with sums taken apart where they are plain."""
    node = expression.owner
    if node is not None and isinstance(node.op, pt.math.Sum):
        return summands(node.inputs[0].astype("float64"))
    if node is None or not isinstance(node.op, Elemwise) or expression.ndim:
        return [expression]
    operation, inputs = node.op.scalar_op, [each.astype("float64") for each in node.inputs]
    varying = [each for each in inputs if list(explicit_graph_inputs([each]))]
    if isinstance(operation, scalar.Add) or (isinstance(operation, scalar.Cast) and expression.dtype == "float64"):
        return [part for each in node.inputs for part in summands(each)]
    if isinstance(operation, scalar.Sub):
        return [*summands(node.inputs[0]), *(-1.0 * part for part in summands(node.inputs[1]))]
    scales = isinstance(operation, scalar.Mul | scalar.Neg) or (
        isinstance(operation, scalar.TrueDiv) and varying == inputs[:1]
    )
    if scales and len(varying) == 1:
        factor = node.op(*(np.float64(1) if each is varying[0] else each for each in inputs))
        return [factor * part for part in summands(varying[0])]
    return [expression]


def conjuncts(condition: TensorVariable) -> list[TensorVariable]:
    """Arrays whose elements are all true just when the condition's are."""
    node = condition.owner
    if node is not None and isinstance(node.op, pt.math.All | pt.basic.MakeVector | pt.basic.ScalarFromTensor):
        return [part for each in node.inputs for part in conjuncts(each)]
    return [condition]


def _through(node: Apply, sets: list[Sets], values: list[Any]) -> Any:
    """The sets of a node's result, up to broadcasting, from those of its inputs."""
    op, moved = node.op, [each.any() for each in sets]
    if isinstance(op, Elemwise):
        return np.bitwise_or.reduce(np.broadcast_arrays(*sets), axis=0)
    if isinstance(op, CAReduce):
        return _union(sets[0], op.axis)
    if isinstance(op, pt.basic.MakeVector):
        return [each.item() for each in sets]
    if isinstance(op, ARRANGING) and sets[0].size:
        numbered = np.arange(sets[0].size, dtype=np.float64).reshape(sets[0].shape)
        picked = _performed(node, [numbered, *values[1:]]).astype(np.int64)
        if not any(moved[1:]):
            return sets[0].ravel()[picked.ravel()].reshape(picked.shape)
        indices = tuple(values[1:])
        plain = isinstance(op, AdvancedSubtensor) and all(np.asarray(index).dtype.kind in "iu" for index in indices)
        if plain and _picks_leading_axes(node, numbered, indices):
            reachable = _union(sets[0], tuple(np.flatnonzero(moved[1:]).tolist()), keepdims=True)
            chosen = np.asarray(np.bitwise_or.reduce(np.broadcast_arrays(*sets[1:]), axis=0), object)
            trailing = (1,) * (numbered.ndim - len(indices))
            return np.broadcast_to(reachable, numbered.shape)[indices] | chosen.reshape(chosen.shape + trailing)
    return _union(np.array([_union(each, None) for each in sets], object), None)


def _picks_leading_axes(node: Apply, numbered: Floats, indices: tuple[Any, ...]) -> bool:
    """Whether the node computes `array[i, j, ...]`, as opposed to such as `array[:, i]`."""
    try:
        return np.array_equal(_performed(node, [numbered, *indices]), numbered[indices])
    except IndexError:
        return False


def _performed(node: Apply, inputs: list[Any]) -> NDArray[Any]:
    storage: list[list[Any]] = [[None]]
    node.op.perform(node, inputs, storage)
    return np.asarray(storage[0][0])


def _union(sets: Sets, axis: tuple[int, ...] | None, keepdims: Any = False) -> Any:
    return np.bitwise_or.reduce(sets, axis=axis, keepdims=keepdims, initial=0)
