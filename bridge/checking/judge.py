"""A verdict on anyone's draws: reading them in the forms that people have them, and handing them to the tests."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bridge.answers.answer import Answer
from bridge.answers.convergence import divergence_doubt
from bridge.answers.moments import ProfiledAnswer
from bridge.answers.steps import Sequences
from bridge.answers.traces import Draws, divergent_share, draw_type, draws_in, holds_positions, scalar_draws
from bridge.answers.verdict import Verdict
from bridge.checking.frequencies import DiscreteSample
from bridge.checking.ladder import Sample, judge_sample
from bridge.checking.moment_checks import ContinuousSample
from bridge.checking.reference import Poll, Reference
from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, as_number, listing
from bridge.core.variables import Variables
from bridge.inputs.timeline import is_pandas
from bridge.models.continuous import Continuous
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete, Evidence, Problem, Spec, discrete
from bridge.queries.infer import checked_options, explaining_clashes, problem_of

if TYPE_CHECKING:
    import pandas as pd

#: The vector that holds all variables of a discrete model in a trace that was sampled from `to_pymc`.
STATE = "state"


def judge(
    model: Spec,
    evidence: Evidence,
    draws: object,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Verdict:
    """Test draws against the exact posterior or, where that is past the limits, against the model itself.

    `draws` is a DataFrame of state names or values, with a row for each draw and optional columns "chain" and "draw".
    It may also be an ArviZ trace or {variable: array[chain, draw]}, in which whole numbers are state positions.
    Variables that the evidence fixes may be left out.
    """
    if isinstance(draws, Answer):
        raise EvidenceError("An answer is not a set of draws. For a sampler's draws, pass `answer.trace`.")
    if isinstance(draws, Sequences):
        draws = draws.to_frame()
    problem = problem_of(model, evidence)
    poll = Poll(problem, checked_options(problem, {"memory_limit": memory_limit, "time_limit": time_limit}))
    poll.ask("exact")
    if poll.can_enumerate_cheaply:
        poll.ask("enumeration")
    reference, _ = poll.vote()
    # A trace of a user's own PyMC model holds the values of its variables, which are the names of their states.
    named = is_pandas(draws) or not (isinstance(model, Spec) or holds_positions(draws))
    with explaining_clashes(problem):
        sample = sample_of(reference, _arrays(problem, draws) if is_pandas(draws) else draws, named=named)
        verdict = judge_sample(sample, reference, None, divergence_doubt(divergent_share(draws)))
    if verdict.status == "disagrees" and isinstance(problem, Discrete) and not named and not holds_positions(draws):
        return replace(verdict, reason=verdict.reason + _positions_hint(problem.variables))
    return verdict


def sample_of(reference: Reference, trace: object, *, named: bool = False) -> Sample:
    """The checked draws of a trace. `named` says that numbers in it are the names of states, not their positions."""
    problem = reference.problem
    if isinstance(problem, Continuous):
        given = _by_position(problem.names, problem.elements(draws_in(trace)), problem.free.tolist())
        values = {
            v: array if v in problem.computed else _numbers(problem.names[v], array) for v, array in given.items()
        }
        free = np.array([values.pop(v) for v in problem.free.tolist()])
        profile = reference.answer.profile if isinstance(reference.answer, ProfiledAnswer) else None
        return ContinuousSample(problem, free, profile, values)

    problem = discrete(problem)
    variables, count, arrays = problem.variables, len(problem.variables), draws_in(trace)
    is_the_models_own = variables.names.find(f"{STATE}[0]") is not None
    if np.ndim(arrays.get(STATE, 0)) == 3 and np.shape(arrays[STATE])[2] == count and not is_the_models_own:
        arrays, named = dict(zip(variables.names, np.moveaxis(arrays[STATE], 2, 0), strict=True)), False
    else:
        arrays = scalar_draws(trace)
    needed = [v for v in range(count) if v not in problem.observed and variables.sizes[v] > 1]
    given = _by_position(problem.names, arrays, needed)
    draws = np.zeros((count, *next((array.shape for array in given.values()), (1, 1))), draw_type(variables))
    for v, state in problem.observed.items():
        draws[v] = state
    for v in given.keys() & range(count):
        draws[v] = _positions(variables, v, given[v], named)
    measured = {v - count: _numbers(problem.names[v], array) for v, array in given.items() if v >= count}
    return DiscreteSample(problem, draws, reference.probabilities, measured)


def _arrays(problem: Problem, table: "pd.DataFrame | pd.Series") -> dict[Hashable, Draws]:
    """{column: array[chain, draw]}. "chain" and "draw" may be columns or levels of the index."""
    frame = table.to_frame() if table.ndim == 1 else table
    if {"sequence", "step", "state"} <= set(frame.columns) and isinstance(problem, ChainProblem):  # drawn sequences
        frame = frame.pivot(index="sequence", columns="step", values="state")
    if frame.index.names == ["sequence", "step"]:  # as `sample` gives for a dynamic network
        frame = frame.unstack("step")
    if not frame.columns.is_unique:
        raise EvidenceError(f"Two columns of the draws are called {frame.columns[frame.columns.duplicated()][0]!r}.")
    columns, keys = {label: column.to_numpy() for label, column in frame.items()}, {}
    for key in ("chain", "draw"):
        labels = [label for label in columns if str(label).lower() == key and problem.names.find(label) is None]
        if labels or key in frame.index.names:
            keys[key] = frame[labels[0]] if labels else frame.index.get_level_values(key)
            if keys[key].isna().any():
                raise EvidenceError(f'The column "{key}" of the draws has a blank.')
    chains = keys["chain"].factorize()[0] if "chain" in keys else np.zeros(len(frame), np.int64)
    turns = keys["draw"].factorize(sort=True)[0] if "draw" in keys else np.arange(len(frame))
    order, lengths = np.lexsort((turns, chains)), np.bincount(chains, minlength=1)
    if np.ptp(lengths):
        raise EvidenceError(
            f"The chains have from {lengths.min():,} to {lengths.max():,} draws. Cut them to the shortest."
        )
    if not np.diff(turns[order].reshape(len(lengths), -1)).all():
        raise EvidenceError('A number in the column "draw" repeats within a chain. Is the column "chain" missing?')
    return {label: column[order].reshape(len(lengths), -1) for label, column in columns.items()}


def _by_position(names: Names, draws: Mapping[Name, ArrayLike], needed: list[int]) -> dict[int, Draws]:
    """Arrays [chain, draw] of one shape. Names that the model lacks are other things that the sampler recorded."""
    positions, given = {name: names.find(name) for name in draws}, {}
    for name, v in positions.items():
        if v in given:
            raise EvidenceError(f"The draws name {names[v]!r} twice.")
        if v is not None:
            given[v] = _by_chain(name, draws[name])
    if missing := [names[v] for v in needed if v not in given]:
        unknown = [name for name, v in positions.items() if v is None and name not in ("chain", "draw")]
        hint = f" The model has no {unknown[0]!r}. {names.hint(unknown[0])}" if unknown else ""
        raise EvidenceError(f"There are no draws of {listing(missing)}; each unobserved variable needs them.{hint}")
    shapes = {array.shape: names[v] for v, array in given.items()}
    if len(shapes) > 1:
        found = ", ".join(f"{name!r} has {shape}" for shape, name in list(shapes.items())[:2])
        raise EvidenceError(f"The draws of all variables must have one shape, but {found}.")
    return given


def _by_chain(name: Name, values: ArrayLike) -> Draws:
    """A flat array is one chain."""
    try:
        array = np.atleast_2d(np.asarray(values))
    except ValueError:
        raise EvidenceError(f"The chains of {name!r} differ in length. Cut them to the shortest.") from None
    if array.ndim != 2 or array.size == 0:
        raise EvidenceError(f"The draws of {name!r} must be an array [chain, draw], not one of shape {array.shape}.")
    return array


def _numbers(name: Name, array: Draws) -> Floats:
    try:
        if np.iscomplexobj(array):
            raise TypeError
        values = array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise EvidenceError(f"The draws of {name!r} must be real numbers.") from None
    if not (np.abs(values) < 1e150).all():
        raise EvidenceError(f"Some draws of {name!r} are NaN or have overflowed.")
    return values


def _positions(variables: Variables, v: int, array: Draws, named: bool) -> Draws:
    name, states = variables.names[v], variables.states[v]
    if named or array.dtype.kind in "UO":
        import pandas as pd

        try:
            codes, cells = pd.factorize(array.ravel())
        except TypeError:
            raise EvidenceError(f"Each draw of {name!r} must be one state, not a list or a mapping.") from None
        if codes.min() < 0:
            raise EvidenceError(f"Some draws of {name!r} are blank.")
        return np.array([variables.state_position(v, cell) for cell in cells])[codes].reshape(array.shape)
    in_range = array.dtype.kind in "biuf" and array.min() >= 0 and array.max() < len(states)
    if not in_range or (array.dtype.kind == "f" and (array % 1).any()):
        raise EvidenceError(
            f"The draws of {name!r} must be positions among its states {listing(states)}: whole numbers from 0 to "
            f"{len(states) - 1}. To give the names of states, use a DataFrame."
        )
    return array


def _positions_hint(variables: Variables) -> str:
    """A sentence on the first variable whose states are numbers other than their positions."""
    for name, states in zip(variables.names, variables.states, strict=True):
        numbers = list(map(as_number, states))
        if None not in numbers and numbers != list(range(len(states))):
            read = f" The draws of {name} were read as positions among its states {listing(states)}."
            return f"{read} If they are the states themselves, give them as a DataFrame."
    return ""
