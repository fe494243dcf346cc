"""Copies of a user's PyMC model, which later changes to its data cannot reach. Importing this loads PyMC."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor
from bridge.densities.blocks import Block

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.initial_point import make_initial_point_fn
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


def pinned(model: pm.Model, blocks: Sequence[Block], known: Mapping[str, int]) -> pm.Model:
    """The model, changed so that these discrete elements start at their values, and have no weight at any other."""
    with using_pytensor(), model:
        for name, shape, elements in blocks:
            values = np.reshape([known.get(element, np.nan) for element in elements], shape)
            if (given := ~np.isnan(values)).any():
                rv, start = model[name], make_initial_point_fn(model=model, return_transformed=False)(0)[name]
                start = np.where(given, values, start).astype(rv.dtype)
                model.set_initval(rv, start)
                pm.Potential(f"evidence on {name}", pt.switch(pt.neq(rv, start) & given, -np.inf, np.float64(0)))
    return model


def _with_own_data(model: pm.Model) -> pm.Model:
    """In PyMC's own copy, a shared variable that is not a `pm.Data` is a clone that keeps the original's storage."""
    graph, _ = fgraph_from_model(model)
    for each in graph_inputs(graph.outputs):
        if isinstance(each, TensorSharedVariable):
            each.container = deepcopy(each.container)
    return model_from_fgraph(graph, mutate_fgraph=True)
