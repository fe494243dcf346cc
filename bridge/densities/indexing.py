"""Rewrites that let a term run on many joint states at once. Import this module inside `quiet()`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.exceptions import NotConstantValueError
from pymc.pytensorf import constant_fold
from pytensor.graph import Apply, Constant, FunctionGraph, node_rewriter
from pytensor.graph.replace import vectorize_graph
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.subtensor import AdvancedSubtensor, indices_from_subtensor

from bridge.densities.numpy_graphs import INTERPRETED, rewritten, stabilized

#: Work is moved into the branches of a switch only where that saves it for at least this many joint states.
MANY_STATES = 8


def indices_of(node: Apply, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """What stands between the brackets. Before PyTensor 3, each input of an advanced index is one entry."""
    return tuple(indices_from_subtensor(inputs, getattr(node.op, "idx_list", None)))


def vectorized(expression: TensorVariable, batched: dict[TensorVariable, TensorVariable]) -> TensorVariable:
    """The expression with constants in place of some inputs, each with one more axis in front.

    PyTensor's `vectorize_graph` refuses a batched index beside a colon, and loops in Python over any other.
    """
    plain = rewritten(stabilized(expression), _without_colons, once=True)
    gathered = rewritten(stabilized(vectorize_graph(plain, batched)), _as_one_gather, once=True)
    return rewritten(gathered, _switch_last)


def _is_colon(index: Any) -> bool:
    """Before PyTensor 3, a slice is a variable."""
    if isinstance(index, Constant):
        index = index.data
    return isinstance(index, slice) and index == slice(None)


@node_rewriter([AdvancedSubtensor])
def _without_colons(graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """The indexed axes are moved to the front, and those of the result back to where NumPy puts them."""
    (array, *inputs), (result,) = node.inputs, node.outputs
    indices = indices_of(node, inputs)
    axes = [axis for axis, index in enumerate(indices) if not _is_colon(index)]
    is_plain = all(isinstance(indices[axis], TensorVariable) and indices[axis].dtype != "bool" for axis in axes)
    if len(axes) == len(indices) or not is_plain:
        return None
    picked = pt.moveaxis(array, axes, range(len(axes)))[tuple(indices[axis] for axis in axes)]
    count, first = result.ndim - array.ndim + len(axes), axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return [pt.moveaxis(picked, range(count), range(first, first + count))]


@node_rewriter(None)
def _as_one_gather(graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """Constant indices are worked out once, as positions in the flattened array."""
    if not isinstance(getattr(node.op, "core_op", node.op), AdvancedSubtensor):
        return None
    array, *indices = node.inputs
    if not all(isinstance(index, TensorVariable) for index in indices):
        return None
    try:
        lengths, *indices = constant_fold([array.shape, *indices])
    except NotConstantValueError:
        return None
    shape, indices = lengths.tolist(), list(map(pt.constant, indices))
    numbers = pt.constant(np.arange(math.prod(shape)).reshape(shape))
    picked = node.op(numbers, *indices).eval(mode=INTERPRETED)
    return [array.reshape((math.prod(shape),))[picked.ravel()].reshape(picked.shape)]


@node_rewriter([Elemwise])
def _switch_last(graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    """f(switch(c, a, b)) is switch(c, f(a), f(b)), so a change point takes f at two rates and not at every state."""
    wide = [each for each in node.inputs if each.ndim and not each.type.broadcastable[0]]
    if not wide or not all(map(_picks_by_state, wide)):
        return None
    condition = wide[0].owner.inputs[0]
    if not all(np.array_equal(each.owner.inputs[0].data, condition.data) for each in wide):
        return None
    branches = [
        node.op(*(each.owner.inputs[side].astype(each.dtype) if each in wide else each for each in node.inputs))
        for side in (1, 2)
    ]
    return [pt.switch(condition, *branches)]


def _picks_by_state(variable: TensorVariable) -> bool:
    """Whether it is a switch on a constant with many rows, between values of one row or other such switches."""
    if variable.owner is None or variable.owner.op != pt.switch:
        return False
    condition, *branches = variable.owner.inputs
    if not isinstance(condition, Constant) or len(condition.data) < MANY_STATES:
        return False
    return all(each.type.broadcastable[0] or _picks_by_state(each) for each in branches)
