"""Models as PyMC models."""

from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ImpossibleEvidence
from bridge.core.quiet import quiet
from bridge.engines.builtin.clash import why_impossible
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.terms import padded_scopes, with_own_terms
from bridge.engines.builtin.lowering import graph_of
from bridge.models.continuous import Continuous
from bridge.models.spec import Spec, checked_spec

#: The one random variable of a discrete model, and its potential.
STATE, LOG_WEIGHTS = "state", "log_weights"


def to_pymc(model: Spec, evidence: Any = None) -> Any:
    """A `pymc.Model` whose log density is the log weight of the model and the evidence.

    A discrete model has one random variable, "state": the position of every variable's state, along the dimension
    "variable". It starts at a state of positive probability.
    """
    form = checked_spec(model).given(evidence)
    if isinstance(form, Continuous):
        from bridge.engines.pymc.continuous_models import density_model

        return density_model(form)
    graph = graph_of(form)
    try:
        start = graph.posterior.model_states(graph.posterior.feasible_state(np.random.default_rng(0)))
    except ImpossibleEvidence:
        raise ImpossibleEvidence(why_impossible(form)) from None
    return discrete_model(graph.factors, graph.log_evidence, start, {"variable": [str(name) for name in graph.names]})


def discrete_model(factors: Factors, log_evidence: Floats, start: Ints, coords: dict[str, Any]) -> Any:
    """A model of integers shaped like `start`, [..., variable]; leading axes hold independent copies.

    The prior is uniform over the states that the flat `log_evidence` allows. The potential is [..., term], with a
    term for each variable and then one for each factor. It is a single gather from one flat table, so that
    PyTensor's graph does not grow with the model.
    """
    sizes, count = factors.sizes, len(factors.sizes)
    owners = np.repeat(np.arange(count), sizes)
    allowed = np.zeros((count, sizes.max(initial=2)))
    allowed[owners, np.arange(len(owners)) - factors.state_starts[owners]] = log_evidence > -np.inf
    choices = allowed.sum(axis=1)
    # A variable's own term also cancels its prior, and carries a share of the constant.
    terms = with_own_terms(factors, log_evidence + np.log(choices)[owners] + factors.log_constant / count)
    members, strides = padded_scopes(terms)
    with quiet():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(coords=coords) as pymc_model:
            state = pm.Categorical(STATE, p=allowed / choices[:, None], dims=tuple(coords), initval=start)
            # Stock steps propose positions that a variable with few states lacks. The prior rejects those.
            inside = state if sizes.min() == allowed.shape[1] else pt.minimum(state, sizes - 1)
            offsets = (pt.take(inside, members, axis=start.ndim - 1) * strides).sum(axis=-1)
            pm.Potential(LOG_WEIGHTS, pt.constant(terms.log_tables)[terms.table_starts[:-1] + offsets])
    return pymc_model
