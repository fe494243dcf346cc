"""A verdict on anyone's draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.draws import draw_type, posterior_positions
from bridge.answers.graph_events import Events, in_words
from bridge.answers.traces import draws_in
from bridge.checking.frequencies import judge_frequencies
from bridge.checking.reference import Reference
from bridge.checking.verdict import Verdict
from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import listing
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.pymc.translation import STATE
from bridge.models.continuous import Continuous
from bridge.models.spec import Spec
from bridge.queries.infer import checked_options, explaining_clashes, problem_of


def judge(
    model: Spec, evidence: Any, draws: Any, *, memory_limit: float | None = None, time_limit: float | None = None
) -> Verdict:
    """Test draws against the model's exact posterior. The limits are those of the exact method.

    `draws` is an ArviZ trace or {variable: array[chain, draw]}, of state positions or of continuous values.
    Variables that the evidence fixes may be left out.
    """
    problem = problem_of(model, evidence)
    limits = checked_options(problem, {"memory_limit": memory_limit, "time_limit": time_limit})
    with explaining_clashes(problem):
        return judge_trace(Reference(problem, limits), draws, chained=False)


def judge_trace(reference: Reference, trace: Any, *, chained: bool) -> Verdict:
    """`chained` says that the draws are known to come from a Markov chain."""
    if isinstance(reference.problem, Continuous):
        from bridge.checking.moments import judge_draws

        return judge_draws(reference.problem, draws_in(trace), reference.answer)
    graph = graph_of(reference.problem)
    given, positions = _by_variable(graph, draws_in(trace)), posterior_positions(graph)
    shape = next((states.shape for states in given.values()), (1, 1))
    draws = np.zeros((len(graph.variables), *shape), draw_type(graph))
    for v, states in given.items():
        draws[v] = positions[graph.variables.span(v)].take(states)
        if draws[v].min() < 0:
            return _impossible(reference, given, in_words(graph.variables, v, states[draws[v] < 0][0]))
    events = Events(graph)
    if (event := events.impossible_in(draws)) is not None:
        return _impossible(reference, given, events.describe(event))
    return judge_frequencies(events, draws, reference.probabilities, chained=chained)


def _impossible(reference: Reference, given: Mapping[int, Ints], states: str) -> Verdict:
    largest = None
    if reference.answer is not None:
        names, exact = reference.problem.names, reference.answer
        errors = []
        for v, positions in given.items():
            probabilities = list(exact[names[v]].values())
            errors.append(np.bincount(positions.ravel(), minlength=len(probabilities)) / positions.size - probabilities)
        largest = float(np.abs(np.concatenate(errors)).max())
    return Verdict("disagrees", f"Some draws have {states}, which the model and the evidence rule out.", largest)


def _by_variable(graph: FactorGraph, draws: Mapping[Any, Any]) -> dict[int, NDArray[Any]]:
    """The checked draws, by variable number. Names that the model lacks are other things that the sampler recorded."""
    if np.ndim(draws.get(STATE, 0)) == 3 and np.shape(draws[STATE])[2] == len(graph.names):  # sampled from to_pymc
        draws = dict(zip(graph.names, np.moveaxis(draws[STATE], 2, 0), strict=True))
    numbers = {name: graph.names.find(name) for name in draws}
    given = {v: _positions(graph, v, draws[name]) for name, v in numbers.items() if v is not None}
    if missing := [graph.names[v] for v in graph.posterior.free.tolist() if v not in given]:
        unknown = [name for name, v in numbers.items() if v is None]
        hint = f" The model has no {unknown[0]!r}. {graph.names.hint(unknown[0])}" if unknown else ""
        raise EvidenceError(f"There are no draws of {listing(missing)}; each unobserved variable needs them.{hint}")
    shapes = {states.shape: graph.names[v] for v, states in given.items()}
    if len(shapes) > 1:
        found = ", ".join(f"{name!r} has {shape}" for shape, name in list(shapes.items())[:2])
        raise EvidenceError(f"The draws of all variables must have one shape, but {found}.")
    return given


def _positions(graph: FactorGraph, v: int, values: Any) -> NDArray[Any]:
    """One variable's draws as integers [chain, draw]. A flat array is one chain."""
    name, states = graph.names[v], graph.variables.states[v]
    try:
        array = np.atleast_2d(np.asarray(values))
    except ValueError:
        raise EvidenceError(f"The chains of {name!r} differ in length. Cut them to the shortest.") from None
    if array.ndim != 2 or array.size == 0:
        raise EvidenceError(f"The draws of {name!r} must be an array [chain, draw], not one of shape {array.shape}.")
    in_range = array.dtype.kind in "biuf" and array.min() >= 0 and array.max() < len(states)
    if not in_range or (array.dtype.kind == "f" and (array % 1).any()):
        raise EvidenceError(
            f"The draws of {name!r} must be positions among its states {listing(states)}: "
            f"whole numbers from 0 to {len(states) - 1}."
        )
    return array if array.dtype.kind == "i" else array.astype(draw_type(graph))
