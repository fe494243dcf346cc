"""A user's own PyMC model of continuous variables, as a spec. Importing this loads PyMC."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, concatenated, starts_of
from bridge.core.errors import EvidenceError, ImpossibleEvidence, ModelError, NotApplicable
from bridge.core.names import Name, Names, listing
from bridge.core.quiet import using_pytensor
from bridge.models.continuous import Bounds, Continuous, observed_values
from bridge.models.spec import Evidence, Spec

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.logprob.utils import replace_rvs_by_values
    from pymc.model.core import ValueGradFunction
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.replace import clone_replace
    from pytensor.tensor import TensorVariable

    from bridge.densities import numpy_graphs

#: An answer covers Deterministics up to this many elements in all, the smallest first.
MOST_COMPUTED = 500

#: Above this many free elements, a verdict tests no correlations against an exact answer.
MOST_PAIRED = 50


class Block(NamedTuple):
    """One variable of a PyMC model, with the names of its elements in C order."""

    name: str
    shape: tuple[int, ...]
    elements: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class PyMCModel(Spec):
    """A `pymc.Model` whose free variables are all continuous. `from_pymc` makes one.

    Its variables are the elements of the free variables and then those of the Deterministics. Evidence gives values
    to whole free variables.
    """

    pymc_model: pm.Model

    form = "density"

    def __repr__(self) -> str:
        return f"<PyMC model over {listing(variable.name for variable in self.pymc_model.free_RVs)}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.given().names)

    def given(self, evidence: Evidence = None) -> "PyMCProblem":
        with using_pytensor():
            maps = Maps(self.pymc_model)
            names = Names([element for block in maps.blocks + maps.computed_blocks for element in block.elements])
            values = observed_values(names, _by_element(maps.blocks, evidence))
            if not np.isnan(values).all():
                maps = Maps(_observing(maps, names, values), [block.name for block in maps.computed_blocks])
        sampled = np.array([names.position(element) for block in maps.blocks for element in block.elements])
        values[sampled[~maps.varying]] = maps.trial_values[0, ~maps.varying]
        return PyMCProblem(self, names, values, Bounds(*maps.bounds[:, maps.varying]), maps, sampled[maps.varying])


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
        self.trial_values = _side_by_side(arrays)
        self.varying = ~np.isclose(self.trial_values, self.trial_values[0], rtol=1e-12, atol=0).all(axis=0)
        self.symbols = [pt.tensor(dtype="float64", shape=block.shape) for block in self.blocks]
        self.bounds, self.coupled = self._bounds()
        self.computed_blocks = self._computed_blocks(computed)

    def __reduce__(self) -> tuple[object, ...]:
        return Maps, (self.model, [block.name for block in self.computed_blocks])

    def backward(self, y: Floats) -> Floats:
        return _side_by_side(self._backward(y))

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
        sizes = np.array([array.size for array in arrays])
        order = np.argsort(sizes, kind="stable")
        kept = np.sort(order[sizes[order].cumsum() <= MOST_COMPUTED])
        return [block_of(self.model, listed[k].name, arrays[k].shape[1:]) for k in kept]


@dataclass(frozen=True, eq=False)
class PyMCProblem(Continuous):
    """`maps.model` is the user's model with the evidence observed. `sampled` has the free variables' positions."""

    spec: PyMCModel
    maps: Maps
    sampled: Ints

    @cached_property
    def free(self) -> Ints:
        return self.sampled

    @property
    def pairs(self) -> Ints:
        return super().pairs if len(self.free) <= MOST_PAIRED else np.zeros((0, 2), dtype=np.int64)

    @property
    def coupled(self) -> Sequence[Name]:
        return self.maps.coupled

    @property
    def origin(self) -> Floats:
        return self.maps.origin

    def filled(self, x: Floats) -> Floats:
        values = super().filled(x)
        if self.maps.computed_blocks:
            computed = _side_by_side(self.maps.compute(self._full(x.reshape(-1, x.shape[-1]))))
            values[..., self.computed] = computed.reshape(*x.shape[:-1], -1)
        return values

    def arrays(self, x: Floats) -> dict[str, Floats]:
        """One point, as the value of each free random variable."""
        blocks = self.maps.blocks
        pieces = np.split(self._full(x[None])[0], np.cumsum([len(block.elements) for block in blocks])[:-1])
        return {block.name: piece.reshape(block.shape) for block, piece in zip(blocks, pieces, strict=True)}

    def elements(self, draws: Mapping[Any, Any]) -> Mapping[Any, Any]:
        split = dict(draws)
        for block in self.maps.blocks:
            if block.shape and block.name in draws:
                array = np.asarray(split.pop(block.name))
                if array.shape[2:] != block.shape:
                    raise EvidenceError(
                        f"The draws of {block.name!r} must have the axes chain and draw, and then its own shape, "
                        f"{block.shape}. Their shape is {array.shape}."
                    )
                split |= zip(block.elements, np.moveaxis(array.reshape(*array.shape[:2], -1), 2, 0), strict=True)
        return split

    def log_densities(self, x: Floats) -> Floats:
        return self.maps.log_density(self._full(x))[0]

    def unconstrained_log_density(self, y: Floats) -> Floats:
        return self._one_by_one(self.maps.logp, y)[0]

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        return self._one_by_one(self.maps.logp_and_gradient, y)

    def to_unconstrained(self, x: Floats) -> Floats:
        return _side_by_side(self.maps.forward(self._full(x))) if self.coupled else super().to_unconstrained(x)

    def to_constrained(self, y: Floats) -> Floats:
        return self.maps.backward(y)[:, self.maps.varying] if self.coupled else super().to_constrained(y)

    @property
    def unconstrained_names(self) -> list[str]:
        labels = []
        plain = dict(zip(self.free_names, super().unconstrained_names, strict=True))
        for block, how, size in zip(self.maps.blocks, self.maps.transform_names, self.maps.y_sizes, strict=True):
            if block.name in self.coupled:
                label = f"{how}({block.name})"
                labels += [f"{label}[{k}]" if block.shape else label for k in range(size)]
            else:
                labels += [plain[element] for element in block.elements]
        return labels

    @property
    def transformed(self) -> Bools:
        return np.repeat([how is not None for how in self.maps.transform_names], self.maps.y_sizes)

    @cached_property
    def landmarks(self) -> Floats:
        numbers = concatenated(numpy_graphs.constants_in([self.maps.expression]))
        return np.unique(numbers[np.isfinite(numbers)])

    @cached_property
    def landmark_points(self) -> Floats:
        size, constants = len(self.free), numpy_graphs.constants_in([self.maps.expression])
        rows = [each.reshape(-1, size) for each in constants if len(each) % size == 0 and len(each) <= 8 * size]
        return np.unique(np.vstack([np.zeros((0, size)), *rows]), axis=0)[:16]

    @cached_property
    def work(self) -> float:
        return numpy_graphs.work_of([self.maps.expression]) + 20.0 * len(self.free)

    def _one_by_one(self, function: ValueGradFunction, y: Floats) -> tuple[Floats, Floats]:
        """A compiled log density at each point, and its gradient if it gives one. An angle gets one turn only."""
        logs, gradients = np.full(len(y), -np.inf), np.full(y.shape, np.nan)
        angles = np.repeat([how == "circular" for how in self.maps.transform_names], self.maps.y_sizes)
        points = np.ascontiguousarray(y, dtype=function.dtype)
        with using_pytensor(), np.errstate(all="ignore"):
            for n in np.flatnonzero((np.abs(y[:, angles]) <= np.pi).all(axis=1)):
                with suppress(ValueError, ZeroDivisionError):  # such as a covariance that is singular far out
                    results = function([points[n]])
                    logs[n], gradients[n] = results[0], results[-1]
        return np.where(logs < np.inf, logs, -np.inf), gradients

    def _full(self, x: Floats) -> Floats:
        full = np.tile(self.maps.trial_values[0], (len(x), 1))
        full[:, self.maps.varying] = x
        return full


def copied(model: pm.Model, observed: Mapping[str, Floats] | None = None) -> pm.Model:
    """A copy that has its own data, and in which these free variables are observed."""
    # PyMC copies no model that has initial values, so it is shown one without them, and numeric ones are put back.
    bare = object.__new__(type(model))
    bare.__dict__.update(model.__dict__, rvs_to_initial_values=dict.fromkeys(model.free_RVs))
    try:
        copy = pm.observe(bare, dict(observed or {}))
    except (NotImplementedError, ValueError) as error:
        raise ModelError(f"PyMC cannot copy this model ({error}). Write its data in as plain arrays.") from error
    for rv in copy.free_RVs:
        if not isinstance(start := model.rvs_to_initial_values[model[rv.name]], TensorVariable):
            copy.set_initval(rv, start)
    return copy


def block_of(model: pm.Model, name: str, shape: tuple[int, ...]) -> Block:
    """Elements are named as ArviZ names them: by the coordinates of the variable's dimensions, or else by number."""
    dims = model.named_vars_to_dims.get(name) or (None,) * len(shape)
    coords = [model.coords.get(dim) or () for dim in dims]
    labels = [each if len(set(each)) == length else range(length) for each, length in zip(coords, shape, strict=True)]
    elements = [f"{name}[{', '.join(map(str, index))}]" for index in product(*labels)] if shape else [name]
    return Block(name, shape, elements)


def _side_by_side(arrays: Sequence[Floats]) -> Floats:
    """Arrays [point, ...] as one array [point, element]."""
    return np.hstack([array.reshape(len(array), int(np.prod(array.shape[1:]))) for array in arrays])


def _by_element(blocks: Sequence[Block], evidence: Evidence) -> Evidence:
    """The evidence, with an array for a whole variable spread over its elements."""
    if not isinstance(evidence, Mapping):
        return evidence
    spread = dict(evidence)
    for block in blocks:
        if block.shape and spread.get(block.name) is not None:
            array = np.asarray(spread.pop(block.name), dtype=object)
            if array.shape != block.shape:
                raise EvidenceError(f"{block.name!r} has the shape {block.shape}, but its evidence has {array.shape}.")
            spread |= zip(block.elements, array.ravel(), strict=True)
    return spread


def _observing(maps: Maps, names: Names, values: Floats) -> pm.Model:
    """A copy of the model in which the variables that have values are observed."""
    observed, (low, high) = {}, maps.bounds
    for v in np.flatnonzero((values[: len(low)] < low) | (values[: len(low)] > high))[:1]:
        raise ImpossibleEvidence(f"{names[v]} = {values[v]:g} lies outside its bounds, {low[v]:g} to {high[v]:g}.")
    for block in maps.blocks + maps.computed_blocks:
        given = values[[names.position(element) for element in block.elements]]
        if np.isnan(given).all():
            continue
        if block in maps.computed_blocks:
            raise EvidenceError(f"{block.name!r} is a Deterministic. Evidence can only fix free variables.")
        if np.isnan(given).any():
            raise EvidenceError(f"Evidence must give all elements of {block.name!r} or none. Split it in the model.")
        observed[block.name] = given.reshape(block.shape)
    if len(observed) == len(maps.blocks):
        raise EvidenceError("The evidence gives a value for every variable. Leave at least one unobserved.")
    return copied(maps.model, observed)
