"""The continuous variables of a mixed model, as a PyMC model of their own. Importing this loads PyMC."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor
from bridge.densities.dependence import reads_any
from bridge.densities.joint import Joint, is_discrete

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.logprob.transforms import Transform
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.replace import clone_replace, graph_replace
    from pytensor.tensor import TensorVariable

    from bridge.densities.numpy_graphs import gradient_of, guarded, on_points, unchecked

#: The name of the potential that stands for all terms that the frame's own variables leave out.
REST = "the rest of the log density"


def own_priors(joint: Joint) -> list[str]:
    """The continuous variables that descend from none but their like. They keep their distributions in a frame."""
    model = joint.model
    others = {*model.observed_RVs, *filter(is_discrete, model.free_RVs)}
    return [block.name for block in joint.continuous if not reads_any(model[block.name], others)]


def frame_of(joint: Joint, rest: TensorVariable | None = None) -> pm.Model:
    """The continuous variables with their transforms, and the Deterministics of those alone.

    Variables without `own_priors` are flat. `rest` is a log density in the joint's symbols, to be added as a potential.
    """
    model, kept, placed = joint.model, set(own_priors(joint)), {}
    coords = {dim: labels for dim, labels in model.coords.items() if labels is not None}
    with using_pytensor(), pm.Model(coords=coords, model=None) as frame:
        for name, shape, _ in joint.continuous:
            rv, how = model[name], model.rvs_to_transforms[model[name]]
            if name not in kept:
                rv, how = pm.Flat.dist(shape=shape), _fixed(how, rv)
            dims = model.named_vars_to_dims.get(name)
            frame.register_rv(rv, name, dims=_named(dims), default_transform=how, initval=joint.start[name])
            placed[joint.symbols[name]] = pt.specify_shape(rv.astype("float64"), shape)
        for name, expression in joint.deterministics.items():
            if not reads_any(expression, joint.traced):
                dims = _named(model.named_vars_to_dims.get(name))
                pm.Deterministic(name, graph_replace(expression, placed, strict=False), dims=dims)
        if rest is not None:
            pm.Potential(REST, graph_replace(rest, placed, strict=False))
    return frame


class HeldDensity:
    """The model's own log density, on the unconstrained scale y of its frame, with the discrete values `held`."""

    def __init__(self, joint: Joint) -> None:
        kept = set(own_priors(joint))
        with using_pytensor():
            rest = pt.add(*(logs.sum() for name, logs in joint.log_densities.items() if name not in kept), 0.0)
            frame = frame_of(joint, rest)
            start = frame.initial_point(0)
            y = {value: pt.tensor(dtype="float64", shape=start[value.name].shape) for value in frame.value_vars}
            typed = {value: symbol.astype(value.dtype) for value, symbol in y.items()}
            self.expression = guarded(unchecked(clone_replace(frame.logp(), typed)))
        self.y, self.inputs = list(y.values()), [*y.values(), *joint.traced]
        self._evaluate = on_points(self.inputs, [self.expression])

    def logs(self, y: Floats, held: Floats) -> Floats:
        logs = self._evaluate(np.hstack([y, held]))[0]
        return np.where(logs < np.inf, logs, -np.inf)

    def with_slopes(self, y: Floats, held: Floats) -> tuple[Floats, Floats]:
        logs, *slopes = self._differentiate(np.hstack([y, held]))
        return np.where(logs < np.inf, logs, -np.inf), np.hstack([each.reshape(len(y), -1) for each in slopes])

    @cached_property
    def _differentiate(self) -> Callable[[Floats], list[Floats]]:
        with using_pytensor():
            return on_points(self.inputs, [self.expression, *gradient_of(self.expression, self.y)])


def _named(dims: Any) -> Any:
    return dims if dims and None not in dims else None


def _fixed(how: Transform | None, rv: TensorVariable) -> Transform | None:
    """The transform for a flat stand-in. Bounds that move with other variables are left to the log density."""
    if how is None:
        return None
    if not find_rng_nodes([how.backward(rv.type(), *rv.owner.inputs)]):
        return _WithInputs(how, rv.owner.inputs)
    if how.name != "interval":
        raise ModelError(
            f"The transform of {rv.name!r} depends on other variables, which a mixed model allows only for bounds.",
            variable=rv.name,
        )
    return None


class _WithInputs(Transform):
    """A transform that takes its parameters from another distribution than the one that it is given to."""

    def __init__(self, how: Transform, inputs: list[TensorVariable]) -> None:
        self.how, self.inputs, self.name = how, inputs, how.name

    def forward(self, value: TensorVariable, *_: TensorVariable) -> TensorVariable:
        return self.how.forward(value, *self.inputs)

    def backward(self, value: TensorVariable, *_: TensorVariable) -> TensorVariable:
        return self.how.backward(value, *self.inputs)

    def log_jac_det(self, value: TensorVariable, *_: TensorVariable) -> TensorVariable:
        return self.how.log_jac_det(value, *self.inputs)
