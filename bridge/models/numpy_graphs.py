"""Rewriting a PyTensor graph so that NumPy runs it quickly, with nothing to compile.

PyTensor's interpreter loops in Python over the elements of any operation that has no NumPy function of its own.
Import this module inside `quiet()`.
"""

from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import node_rewriter, rewrite_graph
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import in2out


def for_numpy(expression: Any) -> Any:
    """The same value, safe from overflow where PyTensor knows how, as in log(exp(a) + exp(b))."""
    stable = rewrite_graph(expression, include=("canonicalize", "stabilize"))
    return rewrite_graph(stable, include=(), custom_rewrite=in2out(_spelt_out, ignore_newtrees=False))


@node_rewriter(None)
def _spelt_out(graph: Any, node: Any) -> list[Any] | None:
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
