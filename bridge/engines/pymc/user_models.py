"""Reading a user's PyMC model as a spec."""

from collections.abc import Sequence

from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor
from bridge.densities.copies import detached
from bridge.densities.joint import Joint, is_discrete
from bridge.models.mixed import MixedModel
from bridge.models.pymc_model import PyMCModel
from bridge.models.pymc_network import network_of
from bridge.models.spec import Spec

with using_pytensor():
    import pymc as pm
    from pymc.distributions.censored import CensoredRV
    from pymc.distributions.custom import CustomSymbolicDistRV
    from pymc.logprob.abstract import MeasurableOp
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.traversal import ancestors
    from pytensor.tensor import TensorVariable

#: PyTensor's names of the functions that send a whole interval to one value.
FLATTENING = ("clip", "maximum", "minimum", "round", "floor", "ceil")


def from_pymc(model: object) -> Spec:
    """A `pymc.Model` as a spec. The elements of a vector are named as ArviZ names them, such as "theta[0]".

    If all free variables have finitely many values, it becomes a BayesianNetwork or, where it has observed variables
    or potentials, a MarkovNetwork. If some or all are continuous, the spec holds the model itself.
    """
    if not isinstance(model, pm.Model):
        raise ModelError(f"A {type(model).__name__} is not a PyMC model. Pass the pymc.Model itself.")
    if not model.free_RVs:
        raise ModelError("The PyMC model has no free variables, so there is nothing to infer.")
    with using_pytensor():
        _require_log_density(model)
        if all(map(is_discrete, model.free_RVs)):
            return network_of(Joint(model))
        return (MixedModel if any(map(is_discrete, model.free_RVs)) else PyMCModel)(detached(model))


def _require_log_density(model: pm.Model) -> None:
    for variable in model.basic_RVs + model.potentials:
        if not isinstance(variable, TensorVariable):
            raise ModelError(f"{variable.name!r} comes from pymc.dims, which is not supported.", variable=variable.name)
    for rv in model.free_RVs:
        components = [each for each in rv.owner.inputs if each.owner and each not in model.basic_RVs]
        if rv.dtype.startswith("float") and any(_has_atoms(each.owner.op) for each in (rv, *components)):
            raise ModelError(
                f"{rv.name!r} is continuous but puts weight on single values, so it has no density. Only an observed "
                "variable may do that.",
                variable=rv.name,
            )
    if _lacks_log_density(model, None):
        name = next(each.name for each in model.basic_RVs + model.potentials if _lacks_log_density(model, [each]))
        raise ModelError(
            f"{name!r} has no fixed log density, as with a simulator, a minibatch or a distribution without logp.",
            variable=name,
        )


def _has_atoms(op: object) -> bool:
    """Whether a distribution puts weight on single values, also by clipping or rounding inside a CustomDist."""
    if not isinstance(op, CustomSymbolicDistRV):
        return isinstance(op, (pm.DiracDelta, CensoredRV))
    inner = [each for each in ancestors(op.inner_outputs) if each.owner]
    flattened = [each for each in inner if str(getattr(each.owner.op, "scalar_op", "")).lower().startswith(FLATTENING)]
    is_random = (isinstance(each.owner.op, MeasurableOp) for each in ancestors(flattened) if each.owner)
    return any(is_random) or any(_has_atoms(each.owner.op) for each in inner)


def _lacks_log_density(model: pm.Model, variables: Sequence[TensorVariable] | None) -> bool:
    try:
        return bool(find_rng_nodes([model.logp(variables)]))
    except (NotImplementedError, RuntimeError, ValueError):
        return True
