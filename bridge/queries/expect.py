"""The expected value of a function of the variables."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.draws import draw_type, unobserved
from bridge.answers.expectation import (
    INDEPENDENT,
    INDEPENDENT_DRAWS,
    Expectation,
    LazyState,
    Unset,
    average,
    checked_value,
)
from bridge.answers.traces import draws_in
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError, TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.core.names import Name, Names, listing
from bridge.core.options import takes
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.junction_tree import draw_states
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.methods import METHODS
from bridge.models.continuous import Continuous
from bridge.models.spec import Spec
from bridge.models.variables import Variables
from bridge.queries.infer import COMMON_OPTIONS, checked_options, explaining_clashes, problem_of, run
from bridge.queries.joint import joint

Function = Callable[[Any], Any]

#: The most joint states on which an exact expectation calls f.
MOST_CALLS = 2**21


def expect(model: Spec, f: Function, evidence: Any = None, method: str = "exact", **options: Any) -> Expectation:
    """E[f({variable: state})] under the posterior, with its standard error.

    `method` is "exact", "independent" (exact, independent draws) or a sampler, whose `options` are those of `infer`.
    "exact" sums over the joint states of just the variables that f reads.
    """
    problem = problem_of(model, evidence)
    if not takes(f, "state"):
        raise OptionError(f"`f` must be a function of {{variable: state}}, not {f!r}. The evidence comes after it.")
    choices = Names(["exact", INDEPENDENT, *(name for name in METHODS if METHODS[name].kind == "sampler")])
    if (position := choices.find(method)) is None:
        raise OptionError(f"`expect` has no method {method!r}. The choices are {listing(choices)}.")
    if "targets" in options:
        raise OptionError("`expect` takes no `targets`: f reads the variables that it needs.")
    method, options = choices[position], checked_options(problem, options)
    unknown = [name for name in options if name not in COMMON_OPTIONS]
    if unknown and method in ("exact", INDEPENDENT):
        raise OptionError(f"The method {method} has no option {unknown[0]!r}. {Names(COMMON_OPTIONS).hint(unknown[0])}")
    if isinstance(problem, Continuous):
        from bridge.engines.builtin import continuous_queries as continuous

        return continuous.expect(problem, f, method, **options)
    graph = graph_of(problem)
    if method not in ("exact", INDEPENDENT):
        answer = run(METHODS[method], problem, **options)
        return average(_values(graph, f, _states_in(graph, answer.trace)), method, answer.doubt)
    limits = {name: options.get(name) for name in ("memory_limit", "time_limit")}
    with explaining_clashes(problem):
        if method == "exact":
            return _exact(graph, f, lambda names: joint(model, names, evidence, **limits).table)
        count = options.get("draws", INDEPENDENT_DRAWS) * options.get("chains", 1)
        if (needed := 16.0 * count * len(graph.variables)) > memory_allowed(None, needed):
            raise TooLarge(f"{count:,} draws need {in_bytes(needed)}, more than is free. Ask for fewer.")
        states = draw_states(graph, count, np.random.default_rng(options.get("seed")), **limits)
    return average(_values(graph, f, states[None].astype(draw_type(graph), order="C")), method)


def _named(variables: Variables, positions: NDArray[Any]) -> LazyState:
    """A view of one position for each variable, where -1 is not set."""
    return LazyState(variables.names, lambda v: variables.states[v][positions[v]] if positions[v] >= 0 else None)


def _exact(graph: FactorGraph, f: Function, joint_of: Callable[[list[Name]], Floats]) -> Expectation:
    """Sum over the variables that f is known to read, and start again whenever it reads another."""
    positions = np.where(graph.posterior.factors.sizes > 1, -1, _first_states(graph))
    state = _named(graph.variables, positions)
    read: list[int] = []
    while True:
        if math.prod(map(float, graph.variables.sizes[read])) > MOST_CALLS:
            raise TooLarge(
                f"f reads {len(read)} or more variables, which have over {MOST_CALLS:,} joint states. "
                'Try method="independent" or "gibbs".'
            )
        # Even a constant f has no expectation under impossible evidence, so there is always a joint to compute.
        table = joint_of([graph.names[v] for v in read]) if read else joint_of([graph.names[0]]).sum(keepdims=True)
        terms = []
        try:
            for entry in np.flatnonzero(table):
                positions[read] = np.unravel_index(entry, table.shape)[: len(read)]
                terms.append(table.flat[entry] * checked_value(f(state)))
        except Unset as unset:
            read.append(unset.args[0])
        else:
            return Expectation(math.fsum(terms), 0.0, "exact")


def _first_states(graph: FactorGraph) -> Ints:
    """Each variable's first possible state, which for an observed one is its only state."""
    return graph.posterior.model_states(np.zeros(len(graph.variables), dtype=np.int64))


def _states_in(graph: FactorGraph, trace: Any) -> NDArray[Any]:
    """[chain, draw, variable], with the observed variables filled in."""
    draws = draws_in(trace)
    shape = next((values.shape for values in draws.values()), (1, 2))
    states = np.empty((*shape, len(graph.variables)), draw_type(graph))
    states[:] = _first_states(graph)
    for v in unobserved(graph):
        states[..., v] = draws[str(graph.names[v])]
    return states


def _values(graph: FactorGraph, f: Function, states: NDArray[Any]) -> Floats:
    """f at each of `states[..., variable]`, called once for each distinct state."""
    rows = states.reshape(-1, states.shape[-1])
    _, firsts, copies = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    values = np.array([checked_value(f(_named(graph.variables, rows[first]))) for first in firsts])
    return values[copies].reshape(states.shape[:-1])
