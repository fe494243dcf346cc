"""Rewrites of PyTensor's indexing, which let a term run on many joint states at once. Import this inside `quiet()`."""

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
from pytensor.tensor.subtensor import AdvancedSubtensor, indices_from_subtensor

from bridge.densities.numpy_graphs import INTERPRETED, rewritten, stabilized


def indices_of(node: Apply, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """What stands between the brackets. Before PyTensor 3, each input of an advanced index is one entry."""
    return tuple(indices_from_subtensor(inputs, getattr(node.op, "idx_list", None)))


def vectorized(expression: TensorVariable, batched: dict[TensorVariable, TensorVariable]) -> TensorVariable:
    """The expression with constants in place of some inputs, each with one more axis in front.

    PyTensor's `vectorize_graph` refuses a batched index beside a colon, and loops in Python over any other.
    """
    plain = rewritten(stabilized(expression), _without_colons, once=True)
    return rewritten(stabilized(vectorize_graph(plain, batched)), _as_one_gather, once=True)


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
