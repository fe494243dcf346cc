"""The log density of a PyMC model of continuous variables, on flat points. Importing this loads PyMC."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from bridge.core.arrays import Floats, concatenated, starts_of
from bridge.core.errors import NotApplicable
from bridge.core.quiet import using_pytensor
from bridge.densities.blocks import Block, block_of, side_by_side, smallest
from bridge.densities.bounds import Bounds

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.logprob.utils import replace_rvs_by_values
    from pymc.model.core import ValueGradFunction
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.replace import clone_replace
    from pytensor.tensor import TensorVariable

    from bridge.densities import numpy_graphs


class Maps:
    """A PyMC model's maps between flat points: y holds its value variables, and `full` its free variables' elements.

    An element that is the same for every y, such as the diagonal of a correlation matrix, is not `varying`.
    `coupled` names the variables whose elements do not each have fixed `bounds`, as on a simplex.
    """

    def __init__(self, model: pm.Model, computed: Sequence[str] | None = None) -> None:
        self.model, self.start = model, model.initial_point(0)
        self.expression = model.logp(jacobian=False)
        self.y_sizes = [self.start[value.name].size for value in model.value_vars]
        transforms = [model.rvs_to_transforms[rv] for rv in model.free_RVs]
        self.transform_names = [None if how is None else str(how.name) for how in transforms]
        self.origin = concatenated([self.start[value.name] for value in model.value_vars])
        y = {value: pt.tensor(dtype="float64", shape=self.start[value.name].shape) for value in model.value_vars}
        typed = {value: symbol.astype(value.dtype) for value, symbol in y.items()}
        backward = clone_replace(model.replace_rvs_by_values(model.free_RVs), typed)
        self._backward = numpy_graphs.on_points(list(y.values()), backward)
        self.trials = np.random.default_rng(0).normal(size=(3, len(self.origin)))
        arrays = self._backward(self.trials)
        self.blocks = [block_of(model, rv.name, a.shape[1:]) for rv, a in zip(model.free_RVs, arrays, strict=True)]
        self.trial_values = side_by_side(arrays)
        self.varying = ~np.isclose(self.trial_values, self.trial_values[0], rtol=1e-12, atol=0).all(axis=0)
        self.symbols = [pt.tensor(dtype="float64", shape=block.shape) for block in self.blocks]
        self.bounds, self.coupled = self._bounds()
        self.computed_blocks = self._computed_blocks(computed)

    def __reduce__(self) -> tuple[object, ...]:
        return Maps, (self.model, [block.name for block in self.computed_blocks])

    def backward(self, y: Floats) -> Floats:
        return side_by_side(self._backward(y))

    def full(self, x: Floats) -> Floats:
        """[point, varying element] to [point, element]."""
        full = np.tile(self.trial_values[0], (len(x), 1))
        full[:, self.varying] = x
        return full

    @cached_property
    def constants(self) -> list[Floats]:
        """The arrays of numbers that appear in the log density."""
        return numpy_graphs.constants_in([self.expression])

    @cached_property
    def work(self) -> float:
        return numpy_graphs.work_of([self.expression])

    @cached_property
    def forward(self) -> Callable[[Floats], list[Floats]]:
        """From `full` to each value variable."""
        return numpy_graphs.on_points(self.symbols, self._value_expressions())

    @cached_property
    def compute(self) -> Callable[[Floats], list[Floats]]:
        """From `full` to each Deterministic that is kept."""
        return self._function_of([self.model[block.name] for block in self.computed_blocks])

    @cached_property
    def log_density(self) -> Callable[[Floats], list[Floats]]:
        """From `full` to the log density on the user's scale."""
        with using_pytensor():
            values = dict(zip(self.model.value_vars, self._value_expressions(), strict=True))
            expression = numpy_graphs.unchecked(clone_replace(self.expression, values))
        return numpy_graphs.on_points(self.symbols, [expression])

    @cached_property
    def logp_and_gradient(self) -> ValueGradFunction:
        """PyMC's compiled function of one y, which its NUTS also calls."""
        try:
            return self._compiled(compute_grads=True)
        except numpy_graphs.NO_GRADIENT as error:
            raise numpy_graphs.lacking_gradient(error) from error

    @cached_property
    def logp(self) -> ValueGradFunction:
        """The same function, to save compiling another, unless the model has no gradient."""
        try:
            return self.logp_and_gradient
        except NotApplicable:
            return self._compiled(compute_grads=False)

    def one_by_one(self, function: ValueGradFunction, y: Floats) -> tuple[Floats, Floats]:
        """A compiled log density at each point, and its gradient if it gives one. An angle gets one turn only."""
        logs, gradients = np.full(len(y), -np.inf), np.full(y.shape, np.nan)
        angles = np.repeat([how == "circular" for how in self.transform_names], self.y_sizes)
        points = np.ascontiguousarray(y, dtype=function.dtype)
        with using_pytensor(), np.errstate(all="ignore"):
            for n in np.flatnonzero((np.abs(y[:, angles]) <= np.pi).all(axis=1)):
                with suppress(ValueError, ZeroDivisionError):  # such as a covariance that is singular far out
                    results = function([points[n]])
                    logs[n], gradients[n] = results[0], results[-1]
        return np.where(logs < np.inf, logs, -np.inf), gradients

    def allows(self, name: str, value: Floats) -> bool:
        """Whether a variable's value meets the constraint of its transform, such as an order.

        A constraint that depends on other variables is left to the log density.
        """
        rv = self.model[name]
        how, inputs = self.model.rvs_to_transforms[rv], rv.owner.inputs
        if name not in self.coupled or how is None:
            return True
        with using_pytensor(), np.errstate(all="ignore"):
            restored = how.backward(how.forward(pt.constant(value), *inputs), *inputs)
            if find_rng_nodes([restored]):
                return True
            return np.allclose(restored.eval(mode=numpy_graphs.INTERPRETED), value, 1e-6, 1e-9)

    def _compiled(self, compute_grads: bool) -> ValueGradFunction:
        with using_pytensor():
            function = self.model.logp_dlogp_function(
                ravel_inputs=True, initial_point=self.start, compute_grads=compute_grads
            )
        function.set_extra_values({})
        return function

    def _in_symbols(self, expressions: Sequence[TensorVariable]) -> list[TensorVariable]:
        """The same with our symbols for the free random variables, and the data for the observed ones."""
        free = {rv: symbol.astype(rv.dtype) for rv, symbol in zip(self.model.free_RVs, self.symbols, strict=True)}
        with using_pytensor():
            return list(replace_rvs_by_values(expressions, rvs_to_values=self.model.rvs_to_values | free))

    def _function_of(self, expressions: Sequence[TensorVariable]) -> Callable[[Floats], list[Floats]]:
        return numpy_graphs.on_points(self.symbols, self._in_symbols(expressions))

    def _value_expressions(self) -> list[TensorVariable]:
        transforms = [(rv, self.model.rvs_to_transforms[rv]) for rv in self.model.free_RVs]
        with using_pytensor():
            return self._in_symbols(
                [rv if how is None else how.forward(rv, *rv.owner.inputs) for rv, how in transforms]
            )

    def _bounds(self) -> tuple[Floats, list[str]]:
        """A variable has fixed bounds if its transform is that of `Bounds`, between its values at y = ±infinity."""
        ends = np.sort(self.backward(np.outer([-np.inf, np.inf], np.ones(len(self.origin)))), axis=0)
        firsts, coupled = starts_of([len(block.elements) for block in self.blocks]), []
        trials = np.split(self.trials, np.cumsum(self.y_sizes)[:-1], axis=1)
        for block, first, y in zip(self.blocks, firsts, trials, strict=False):
            span = slice(first, first + len(block.elements))
            x, (low, high) = self.trial_values[:, span], ends[:, span]
            if y.shape != x.shape or not (low < high).all() or not np.allclose(Bounds(low, high).bounded(y)[0], x):
                ends[:, span] = [[-np.inf], [np.inf]]
                coupled.append(block.name)
        return ends, coupled

    def _computed_blocks(self, names: Sequence[str] | None) -> list[Block]:
        """The small Deterministics that hold no randomness of their own, among those named or else among all."""
        listed = [each for each in self.model.deterministics if names is None or each.name in names]
        listed = [
            each for each, plain in zip(listed, self._in_symbols(listed), strict=True) if not find_rng_nodes([plain])
        ]
        if not listed:
            return []
        arrays = self._function_of(listed)(self.backward(self.origin[None]))
        kept = smallest([array.size for array in arrays])
        return [block_of(self.model, listed[k].name, arrays[k].shape[1:]) for k in kept]
