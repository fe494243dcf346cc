"""A PyMC model of continuous variables whose log density, with its gradient, comes from a function on arrays.

Import this module inside `quiet()`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Op

from bridge.core.arrays import Floats

#: The graph is a few dozen array operations whatever the model, so compiling it would cost more than running it.
INTERPRETED = Mode(linker="py", optimizer="merge")

POINT = "point"


class Objective(Op):
    """x -> (value, gradient). Only the value can be differentiated."""

    def __init__(self, evaluate: Callable[[Floats], tuple[float, Floats]]) -> None:
        self.evaluate = evaluate

    def make_node(self, x: Any) -> Apply:
        return Apply(self, [x], [pt.dscalar(), x.type()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        value, outputs[1][0] = self.evaluate(inputs[0])
        outputs[0][0] = np.asarray(value)

    def pullback(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
        return [gradients[0] * outputs[1]]

    L_op = pullback  # its name before PyTensor 3


def relaxed_model(evaluate: Callable[[Floats], tuple[float, Floats]], size: int) -> Any:
    with pm.Model() as model:
        pm.Potential("objective", Objective(evaluate)(pm.Flat(POINT, shape=size))[0])
    return model
