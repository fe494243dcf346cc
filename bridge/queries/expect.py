"""The expected value of a function of the variables."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.expectation import INDEPENDENT, Expectation, LazyState, Unset, average, checked_value
from bridge.answers.traces import draw_type, draws_in
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError, TooLarge
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.core.options import choice, refuse_unknown, takes
from bridge.engines import builtin
from bridge.engines.builtin.graph.junction_tree import draw_states, joint_tables
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.methods import METHODS
from bridge.models.continuous import Continuous
from bridge.models.spec import Discrete, Evidence, Problem, Spec, discrete
from bridge.queries.infer import COMMON_OPTIONS, checked_options, explaining_clashes, problem_of, run
from bridge.queries.sample import draw_measurements

Function = Callable[[Mapping[Name, Any]], object]

#: The most joint states on which an exact expectation calls f.
MOST_CALLS = 2**21

INDEPENDENT_DRAWS = 10_000

#: [..., variable]: state positions of discrete variables, and values of the others, in the order of the names.
Rows = NDArray[Any]


def expect(model: Spec, f: Function, evidence: Evidence = None, method: str = "exact", **options: Any) -> Expectation:
    """E[f({variable: state})] under the posterior, with its standard error.

    `method` is "exact", "independent" (exact, independent draws) or a sampler, whose `options` are those of `infer`.
    "exact" sums over the joint states of just the variables that f reads.
    """
    problem = problem_of(model, evidence)
    if not takes(f, "state"):
        raise OptionError(f"`f` must be a function of {{variable: state}}, not {f!r}. The evidence comes after it.")
    samplers = [name for name in METHODS if METHODS[name].kind == "sampler"]
    method = choice("method of `expect`", method, ["exact", INDEPENDENT, *samplers])
    if "targets" in options:
        raise OptionError("`expect` takes no `targets`: f reads the variables that it needs.")
    options = checked_options(problem, options)
    rng, limits = (
        np.random.default_rng(options.get("seed")),
        Limits(options.get("memory_limit"), options.get("time_limit")),
    )
    if method in samplers:
        answer = run(METHODS[method], problem, **options)
        rows = _rows_in(problem, draws_in(answer.trace), limits)
        return average(_values(problem, f, rows, rng), method, answer.doubt)
    refuse_unknown(options, COMMON_OPTIONS, f"The method {method}")
    count = options.get("draws", INDEPENDENT_DRAWS) * options.get("chains", 1)
    with explaining_clashes(problem):
        if isinstance(problem, Continuous):
            if method == "exact":
                return builtin.continuous_queries.exact_expectation(problem, f)
            rows = builtin.continuous_queries.draw_points(problem, count, rng, limits=limits)
        elif method == "exact":
            return _summed(discrete(problem), f, limits)
        else:
            graph = graph_of(problem, limits)
            rows = draw_states(graph, count, rng, limits)
            rows = rows.astype(draw_type(graph.variables))
    return average(_values(problem, f, rows[None], rng), method)


def _state(problem: Problem, row: Rows) -> LazyState:
    """What f sees. A position of -1 and a value of NaN are not set."""
    states = problem.variables.states if isinstance(problem, Discrete) else ()

    def value_of(v: int) -> object:
        value = row.item(v)
        if v < len(states):
            return states[v][int(value)] if value >= 0 else None
        return None if math.isnan(value) else value

    return LazyState(problem.names, value_of)


def _summed(problem: Discrete, f: Function, limits: Limits) -> Expectation:
    """Sum over the variables that f is known to read, and start again whenever it reads another."""
    graph = graph_of(problem, limits)
    posterior, sizes = graph.posterior, graph.variables.sizes
    settled = np.where(posterior.factors.sizes > 1, -1, posterior.model_states(np.zeros_like(sizes)))
    row = np.concatenate([settled, [measurement.value for measurement in problem.measurements]])
    state, read = _state(problem, row), list[int]()
    while True:
        if math.prod(map(float, sizes[read])) > MOST_CALLS:
            raise TooLarge(
                f"f reads {len(read)} or more variables, which have over {MOST_CALLS:,} joint states. "
                'Try method="independent" or "gibbs".'
            )
        # Even a constant f has no expectation under impossible evidence, so there is always a joint to compute.
        (table,), _ = joint_tables(graph, [read or [0]], limits)
        table, terms = table if read else np.ones(1), []
        try:
            for entry in np.flatnonzero(table):
                row[read] = np.unravel_index(entry, table.shape)[: len(read)]
                terms.append(table.flat[entry] * checked_value(f(state)))
        except Unset as unset:
            read.append(unset.args[0])
        else:
            return Expectation(math.fsum(terms), 0.0, "exact")
        if read[-1] >= len(sizes):
            raise NotApplicable(
                f"f reads the unobserved measurement {problem.names[read[-1]]!r}, over which no exact sum is possible. "
                'Try method="independent". For its mean and sd, use infer.'
            )


def _rows_in(problem: Problem, draws: Mapping[str, Rows], limits: Limits) -> Rows:
    """[chain, draw, variable] from a sampler's trace, with the observed variables filled in."""
    if isinstance(problem, Continuous):
        columns = problem.elements(draws)
        return problem.filled(np.stack([columns[str(name)] for name in problem.free_names], axis=-1))
    variables, observed = discrete(problem).variables, discrete(problem).observed
    shape = (*next((values.shape for values in draws.values()), (1, 2)), len(variables))
    needed = 4.0 * math.prod(shape) * draw_type(variables).itemsize
    limits.require_memory(needed, f"{shape[0] * shape[1]:,} draws", "Ask for fewer.")
    rows = np.empty(shape, draw_type(variables))
    for v, name in enumerate(variables.names):
        rows[..., v] = observed[v] if v in observed else draws[str(name)]
    return rows


def _values(problem: Problem, f: Function, draws: Rows, rng: np.random.Generator) -> Floats:
    """f at each of `draws[chain, draw]`, called once for each distinct one. Measurements are drawn here."""
    rows = np.ascontiguousarray(draws.reshape(-1, draws.shape[-1]))
    if isinstance(problem, Discrete) and problem.measurements:
        rows = np.ascontiguousarray(np.column_stack([rows, *draw_measurements(problem, rows, rng)]))
    _, firsts, copies = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    values = np.array([checked_value(f(_state(problem, rows[first]))) for first in firsts])
    return values[copies].reshape(draws.shape[:-1])
