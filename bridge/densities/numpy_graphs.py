"""Running a PyTensor graph on many points at once in NumPy, with nothing to compile.

PyTensor's interpreter loops in Python over the elements of any operation that has no NumPy function of its own.
Import this module inside `quiet()`.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor import scalar
from pytensor.compile import Mode
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Apply, Constant, FunctionGraph, node_rewriter, rewrite_graph
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.quiet import using_pytensor

#: PyTensor's mode that runs a graph as it stands, with NumPy.
INTERPRETED = Mode(linker="py", optimizer=None)

#: The operations in one call on many points. It bounds the memory of the arrays in between.
BATCH_WORK = 2e6

#: What PyTensor raises when an operation has no gradient.
NO_GRADIENT = (NullTypeGradError, NotImplementedError)


def on_points(inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]) -> Callable[[Floats], list[Floats]]:
    """A function from `points[point, :]` to each of the outputs, as [point, ...].

    The `inputs` are tensors of known shapes, and a point holds their elements one after another.
    """
    with using_pytensor():
        try:
            function = _side_by_side(inputs, outputs)
        except NotImplementedError:  # PyTensor cannot vectorize every kind of indexing
            function = _one_by_one(inputs, outputs)
    size = max(int(BATCH_WORK / work_of(outputs)), 16)

    def evaluate(points: Floats) -> list[Floats]:
        with using_pytensor(), np.errstate(all="ignore"):
            parts = [function(points[first : first + size]) for first in range(0, max(len(points), 1), size)]
        return [np.concatenate(each, dtype=np.float64) for each in zip(*parts, strict=True)]

    return evaluate


def _side_by_side(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
) -> Callable[[Floats], list[Floats]]:
    points = pt.dmatrix()
    function = _interpreted(points, vectorize_graph(_copy(list(outputs)), _pieces(points, inputs)))

    def evaluate(batch: Floats) -> list[Floats]:
        results = zip(function(batch), outputs, strict=True)  # one that ignores the inputs has no first axis
        return [np.broadcast_to(r, (len(batch), *r.shape[r.ndim - output.ndim :])) for r, output in results]

    return evaluate


def _one_by_one(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
) -> Callable[[Floats], list[Floats]]:
    point = pt.dvector()
    function = _interpreted(point, clone_replace(list(outputs), _pieces(point, inputs)))
    return lambda batch: [np.array(each) for each in zip(*map(function, batch), strict=True)]


def _pieces(points: TensorVariable, inputs: Sequence[TensorVariable]) -> dict[TensorVariable, TensorVariable]:
    """Each input as its part of `points[..., :]`."""
    pieces, first, leading = {}, 0, tuple(points.shape)[:-1]
    for variable in inputs:
        shape = variable.type.shape
        last = first + math.prod(shape)
        piece = points[..., first:last].reshape((*leading, *shape)) if shape else points[..., first]
        pieces[variable], first = pt.specify_shape(piece, (None,) * len(leading) + shape) if shape else piece, last
    return pieces


def _interpreted(points: TensorVariable, outputs: list[TensorVariable]) -> Callable[[Floats], list[Floats]]:
    plain = rewritten(stabilized(outputs), _spelt_out)
    return pytensor.function([points], plain, mode=INTERPRETED, trust_input=True, on_unused_input="ignore")


def _copy(expressions: Any) -> Any:
    """Before PyTensor 3, compiling a vectorized scan rewrites its inner graph in place, which loses its gradient."""
    return clone_replace(expressions, **({"clone_inner_graphs": True} if pytensor.__version__.startswith("2") else {}))


def rewritten(expressions: Any, rule: Any, once: bool = False) -> Any:
    """A copy with a rule applied to each node and, unless `once`, to the nodes that it makes."""
    return rewrite_graph(_copy(expressions), include=(), custom_rewrite=in2out(rule, ignore_newtrees=once))


def stabilized(expressions: Any) -> Any:
    """The same values, safe from overflow where PyTensor knows how, as in log(exp(a) + exp(b))."""
    # Merging two broadcasts asserts equal lengths, which fails where a length of 1 is known only at run time.
    return rewrite_graph(_copy(expressions), include=("canonicalize", "stabilize"), exclude=("local_merge_alloc",))


def guarded(expressions: Any) -> Any:
    """The same values, stabilized, with a gradient of 0 and not NaN through a log or a root of exactly 0.

    A state that has no weight, such as a sighting of an animal that is not there, takes such a log.
    """
    return rewritten(stabilized(expressions), _guard, once=True)


def unchecked(expression: TensorVariable) -> TensorVariable:
    """In `pm.logp`, a parameter out of range then means density zero, as it does when PyMC samples."""
    return rewritten(expression, local_check_parameter_to_ninf_switch)


def gradient_of(expression: TensorVariable, arguments: Sequence[TensorVariable]) -> list[TensorVariable]:
    try:
        return list(pt.grad(stabilized(expression), list(arguments), disconnected_inputs="ignore"))
    except NO_GRADIENT as error:
        raise lacking_gradient(error) from error


def lacking_gradient(error: Exception) -> NotApplicable:
    return NotApplicable(f'This needs the gradient of the log density ({error}). Try method="single-site".')


def constants_in(expressions: Sequence[TensorVariable]) -> list[Floats]:
    """The numbers that appear in a graph, as flat arrays."""
    held = (node for node in ancestors(expressions) if isinstance(node, Constant | pt.sharedvar.TensorSharedVariable))
    arrays = [np.asarray(node.data if isinstance(node, Constant) else node.get_value(borrow=True)) for node in held]
    return [array.astype(np.float64).ravel() for array in arrays if array.dtype.kind in "iuf"]


def work_of(expressions: Sequence[TensorVariable]) -> float:
    """Roughly the operations that a graph costs on one point. An operation may state its own `work`."""
    stated = sum(getattr(each.owner.op, "work", 0) for each in ancestors(expressions) if each.owner)
    return stated + len(list(ancestors(expressions))) + 5.0 * sum(map(len, constants_in(expressions)))


@node_rewriter([pt.log, pt.log1p, pt.sqrt])
def _guard(graph: FunctionGraph, node: Apply) -> list[TensorVariable]:
    (argument,) = node.inputs
    edge = np.array(-1 if node.op == pt.log1p else 0, argument.dtype)
    return [node.op(pt.switch(pt.eq(argument, edge), edge, argument))]


@node_rewriter(None)
def _spelt_out(graph: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    inner, operation, inputs = getattr(node.op, "core_op", node.op), getattr(node.op, "scalar_op", None), node.inputs
    if isinstance(inner, OpFromGraph):
        body = inner.fgraph.unfreeze() if hasattr(inner.fgraph, "unfreeze") else inner.fgraph  # frozen in PyTensor 3
        return vectorize_graph(body.outputs, dict(zip(body.inputs, inputs, strict=True)))
    if not isinstance(node.op, pt.elemwise.Elemwise):
        return None
    if isinstance(operation, scalar.Add | scalar.Mul) and len(inputs) > 2:
        result = reduce(node.op, inputs)
    elif isinstance(operation, scalar.Softplus):
        result = pt.maximum(inputs[0], 0) + pt.log1p(pt.exp(-abs(inputs[0])))
    elif isinstance(operation, scalar.Clip):
        result = pt.minimum(pt.maximum(inputs[0], inputs[1]), inputs[2])
    elif isinstance(operation, scalar.Second):
        result = pt.switch(pt.isnan(inputs[0]), inputs[1], inputs[1])
    elif isinstance(operation, scalar.Cast):
        result = inputs[0] * pt.constant(np.ones((), node.outputs[0].dtype))
    else:
        return None
    return [result] if result.dtype == node.outputs[0].dtype else None
