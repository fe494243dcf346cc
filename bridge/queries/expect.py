"""The expected value of a function of the variables."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.answers.expectation import (
    INDEPENDENT,
    Expectation,
    Function,
    Rows,
    average,
    checked_value,
    state_in,
)
from bridge.answers.traces import draw_type, draws_in
from bridge.core.arrays import Floats
from bridge.core.errors import OptionError
from bridge.core.limits import Limits
from bridge.core.options import choice, refuse_unknown, takes
from bridge.engines.builtin.forms import form_of
from bridge.engines.builtin.graph.network_draws import draw_measurements
from bridge.engines.methods import METHODS
from bridge.models.continuous import Continuous
from bridge.models.mixed import MixedProblem
from bridge.models.spec import Evidence, Problem, Spec, discrete
from bridge.queries.infer import COMMON_OPTIONS, checked_options, explaining_clashes, problem_of, run

INDEPENDENT_DRAWS = 10_000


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
    rng = np.random.default_rng(options.get("seed"))
    limits = Limits(options.get("memory_limit"), options.get("time_limit"))
    if method in samplers:
        answer = run(METHODS[method], problem, **options)
        rows = _rows_in(problem, draws_in(answer.trace), limits)
        return average(_values(problem, f, rows, rng), method, answer.doubt)
    refuse_unknown(options, COMMON_OPTIONS, f"The method {method}")
    count = options.get("draws", INDEPENDENT_DRAWS) * options.get("chains", 1)
    form = form_of(problem, limits)
    with explaining_clashes(problem):
        if method == "exact":
            return form.expectation(problem, f)
        rows = form.draws(problem, count, rng)
    return average(_values(problem, f, rows[None], rng), method)


def _rows_in(problem: Problem, draws: Mapping[str, Rows], limits: Limits) -> Rows:
    """[chain, draw, variable] from a sampler's trace, with the observed variables filled in."""
    if isinstance(problem, MixedProblem):
        x, z = problem.draws_in(draws)
        return np.concatenate([z, problem.continuous.filled(x), problem.computed(x, z)], axis=-1)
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
    if problem.measurements:
        rows = np.ascontiguousarray(np.column_stack([rows, *draw_measurements(discrete(problem), rows, rng)]))
    _, firsts, copies = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    values = np.array([checked_value(f(state_in(problem, rows[first]))) for first in firsts])
    return values[copies].reshape(draws.shape[:-1])
