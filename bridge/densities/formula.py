"""A log density that was written as a function of scalars. Importing this loads PyMC."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name, listing
from bridge.core.options import takes
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pytensor.tensor as pt
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.replace import clone_replace
    from pytensor.tensor import TensorVariable

    from bridge.densities.numpy_graphs import constants_in, gradient_of, on_points, unchecked, work_of


@dataclass(frozen=True, eq=False)
class Formula:
    """The PyTensor scalar `expression` of the scalars `symbols`."""

    symbols: tuple[TensorVariable, ...]
    expression: TensorVariable

    def given(self, values: Floats) -> "Formula":
        """With a value put in for each symbol, but where that is NaN."""
        pairs = zip(self.symbols, values, strict=True)
        with using_pytensor():
            known = {symbol: pt.constant(value) for symbol, value in pairs if not np.isnan(value)}
            free = tuple(symbol for symbol in self.symbols if symbol not in known)
            return Formula(free, clone_replace(self.expression, known))

    @cached_property
    def evaluate(self) -> Callable[[Floats], list[Floats]]:
        return on_points(self.symbols, [self.expression])

    @cached_property
    def differentiate(self) -> Callable[[Floats], list[Floats]]:
        """The value, and then the slope along each symbol."""
        with using_pytensor():
            return on_points(self.symbols, [self.expression, *gradient_of(self.expression, self.symbols)])

    @property
    def constants(self) -> list[Floats]:
        return constants_in([self.expression])

    @cached_property
    def work(self) -> float:
        return work_of([self.expression])


def traced(function: Callable[..., Any], names: tuple[Name, ...]) -> Formula:
    """The function's expression in a symbolic argument for each variable."""
    with using_pytensor():
        arguments = {str(name): pt.dscalar(str(name)) for name in names}
        try:
            result = function(**arguments) if takes(function, **arguments) else function(*arguments.values())
            expression = pt.as_tensor_variable(result).astype("float64")
        except Exception as error:
            raise ModelError(
                f"The log density could not be evaluated ({type(error).__name__}: {error}). It must take one argument "
                f"for each of {listing(names)}, and return a number made with arithmetic and pymc.math: "
                "pymc.math.exp in place of math.exp, and pymc.math.switch in place of `if`."
            ) from error
        if expression.ndim:
            raise ModelError("The log density returns an array; it must return one number. Sum its terms.")
        if find_rng_nodes([expression]):
            raise ModelError(
                "The log density holds a random variable. Use pymc.logp(distribution, value) for its density."
            )
        return Formula(tuple(arguments.values()), unchecked(expression))
