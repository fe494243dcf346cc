"""Copies of a user's PyMC model, which later changes to its data cannot reach. Importing this loads PyMC."""

from collections.abc import Mapping
from copy import deepcopy

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pymc as pm
    from pymc.model.fgraph import fgraph_from_model, model_from_fgraph
    from pytensor.graph.traversal import graph_inputs
    from pytensor.tensor import TensorVariable
    from pytensor.tensor.sharedvar import TensorSharedVariable


def detached(model: pm.Model) -> pm.Model:
    """The model itself if its data cannot change, and otherwise a copy."""
    data = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    inputs = graph_inputs(model.basic_RVs + model.potentials + model.deterministics + data)
    shared = {each for each in inputs if isinstance(each, TensorSharedVariable)} - set(model.dim_lengths.values())
    return copied(model) if shared or model.data_vars else model


def copied(model: pm.Model, observed: Mapping[str, Floats] | None = None) -> pm.Model:
    """A copy that has its own data, and in which these free variables are observed."""
    # PyMC copies no model that has initial values, so it is shown one without them, and numeric ones are put back.
    bare = object.__new__(type(model))
    bare.__dict__.update(model.__dict__, rvs_to_initial_values=dict.fromkeys(model.free_RVs))
    with using_pytensor():
        try:
            copy = _with_own_data(pm.observe(bare, dict(observed)) if observed else bare)
        except (NotImplementedError, ValueError) as error:
            raise ModelError(f"PyMC cannot copy this model ({error}). Write its data in as plain arrays.") from error
        for rv in copy.free_RVs:
            if not isinstance(start := model.rvs_to_initial_values[model[rv.name]], TensorVariable):
                copy.set_initval(rv, start)
    return copy


def _with_own_data(model: pm.Model) -> pm.Model:
    """In PyMC's own copy, a shared variable that is not a `pm.Data` is a clone that keeps the original's storage."""
    graph, _ = fgraph_from_model(model)
    for each in graph_inputs(graph.outputs):
        if isinstance(each, TensorSharedVariable):
            each.container = deepcopy(each.container)
    return model_from_fgraph(graph, mutate_fgraph=True)
