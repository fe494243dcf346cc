"""Reading draws in the forms that people have them: frames, traces and arrays. Everything is placed by its name."""

from collections.abc import Collection, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.answers.traces import Axes, Draws, draw_type, draws_in, is_labelled, scalar_draws
from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, as_number, listing
from bridge.core.variables import Variables
from bridge.densities.blocks import split_draws
from bridge.models.continuous import Continuous
from bridge.models.mixed import MixedProblem
from bridge.models.spec import Discrete, Problem

if TYPE_CHECKING:
    import pandas as pd

#: The vector that holds all variables in a trace that was sampled from `to_pymc`, and its dimension.
STATE, VARIABLE = "state", "variable"


def axes_of(pymc_model: Any) -> Axes:
    """The dimensions of each free variable of a PyMC model, with their labels."""
    return {
        rv.name: [
            (dim, pymc_model.coords.get(dim)) for dim in pymc_model.named_vars_to_dims.get(rv.name) or [None] * rv.ndim
        ]
        for rv in pymc_model.free_RVs
    }


def continuous_draws(problem: Continuous, trace: object, axes: Axes) -> tuple[Floats, dict[int, Floats]]:
    """[free variable, chain, draw], and the draws that are given of other variables."""
    axes = axes or {STATE: [(VARIABLE, list(map(str, problem.free_names)))]}
    given = _by_position(problem.names, problem.elements(draws_in(trace, axes)), problem.free.tolist())
    values = {v: array if v in problem.computed else _numbers(problem.names[v], array) for v, array in given.items()}
    return np.array([values.pop(v) for v in problem.free.tolist()]), values


def discrete_draws(problem: Discrete, trace: object, axes: Axes, named: bool) -> tuple[Draws, dict[int, Floats]]:
    """State positions as [variable, chain, draw], and the draws that are given of measurements.

    `named` says that numbers in the trace are the names of states, not their positions.
    """
    variables, count = problem.variables, len(problem.variables)
    shape = np.shape(draws_in(trace).get(STATE, 0))
    if shape[2:] == (count,) and not axes and variables.names.find(f"{STATE}[0]") is None:
        vector = draws_in(trace, {STATE: [(VARIABLE, list(map(str, variables.names)))]})[STATE]
        arrays, named = dict(zip(variables.names, np.moveaxis(vector, 2, 0), strict=True)), False
    else:
        arrays = scalar_draws(trace, axes)
    needed = [v for v in range(count) if v not in problem.observed and variables.sizes[v] > 1]
    given = _by_position(problem.names, arrays, needed)
    draws = np.zeros((count, *next((array.shape for array in given.values()), (1, 1))), draw_type(variables))
    for v, state in problem.observed.items():
        draws[v] = state
    for v in given.keys() & range(count):
        draws[v] = _positions(variables, v, given[v], named)
    return draws, {v - count: _numbers(problem.names[v], array) for v, array in given.items() if v >= count}


def mixed_draws(problem: MixedProblem, trace: object, axes: Axes) -> tuple[Floats, Draws, dict[int, Floats]]:
    """x and z as [chain, draw, :], and the draws that are given of other variables. Discrete draws are values."""
    joint, count = problem.joint, len(problem.joint.elements)
    arrays = split_draws(joint.continuous + joint.discrete, draws_in(trace, axes))
    arrays = {name: array for name, array in scalar_draws(trace, axes).items() if name not in arrays} | arrays
    free = (count + problem.continuous.free).tolist()
    given = _by_position(problem.names, arrays, [*range(count), *free])
    x = np.stack([_numbers(problem.names[v], given.pop(v)) for v in free], axis=-1)
    z = np.stack([_whole(problem, v, given.pop(v)) for v in range(count)], axis=-1)
    return x, z, given


def _whole(problem: MixedProblem, v: int, array: Draws) -> Draws:
    name, low, high = problem.names[v], problem.joint.low[v], problem.joint.high[v]
    counted = array.dtype.kind == "i"
    values = array if counted else _numbers(name, array)
    if values.min() < low or values.max() > high or (not counted and (values % 1).any()):
        ends = f" from {low:g} to {high:g}" if np.isfinite(high - low) else ""
        raise EvidenceError(f"The draws of {name!r} must be its values: whole numbers{ends}.")
    return values if counted else values.astype(np.int64)


def refuse_strangers(problem: Problem, draws: object, also_known: Collection[str]) -> None:
    """A column such as `weight` changes what the draws mean. Only an ArviZ trace may record more than the model has."""
    if is_labelled(draws):
        return
    arrays = {str(name).partition("[")[0] for name in problem.names} | {STATE, *also_known}
    for name in draws_in(draws):
        if problem.names.find(name) is None and name not in arrays and str(name).partition("[")[0] not in also_known:
            raise EvidenceError(
                f"The draws hold {name!r}, which is no variable of the model. {problem.names.hint(name)} Drop it if it "
                'says nothing about the draws. Weighted draws must be resampled first, and "chain" and "draw" belong '
                "in a DataFrame."
            )


def arrays_of(problem: Problem, table: "pd.DataFrame | pd.Series") -> dict[Hashable, Draws]:
    """{column: array[chain, draw]}. "chain" and "draw" may be columns or levels of the index."""
    frame = table.to_frame() if table.ndim == 1 else table
    if {"sequence", "step", "state"} <= set(frame.columns) and problem.spec.reads_sequences:  # drawn sequences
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
            columns = {label: column for label, column in columns.items() if label not in labels}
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
        unknown = [name for name, v in positions.items() if v is None]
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


def positions_hint(variables: Variables) -> str:
    """A sentence on the first variable whose states are numbers other than their positions."""
    for name, states in zip(variables.names, variables.states, strict=True):
        numbers = list(map(as_number, states))
        if None not in numbers and numbers != list(range(len(states))):
            read = f" The draws of {name} were read as positions among its states {listing(states)}."
            return f"{read} If they are the states themselves, give them as a DataFrame."
    return ""
