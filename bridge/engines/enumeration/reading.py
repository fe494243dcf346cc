"""A discrete model and its evidence as a sum of log tables, read from what the user wrote.

The other engines start from the problem, in which a sequence is unrolled and the evidence is put in its place. None of
that is used here. What is shared is only what one name or one cell means. The evidence has been checked already, so a
cell that names no state is a blank, and a column that names no variable labels the steps.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.core.errors import BridgeError, NotApplicable
from bridge.core.names import Name, Names, as_number, is_missing
from bridge.emissions import Emissions
from bridge.inputs.cells import position_in
from bridge.inputs.panels import Observed
from bridge.models.crf import CRF
from bridge.models.dynamic import DynamicNetwork
from bridge.models.evidence import Measurement
from bridge.models.feature_functions import Weighted
from bridge.models.graph_crf import GraphCRF
from bridge.models.hmm import HMM
from bridge.models.spec import Discrete, NetworkSpec

#: The variables of a term of the log weight, and its value at each of their joint states.
Term = tuple[Sequence[int], Floats]


class Reading(NamedTuple):
    """The model's `tables`, the log likelihood of each variable that something is `known` of, and the measurements."""

    tables: list[Term]
    known: dict[int, Floats]
    measurements: Sequence[Measurement] = ()


def log_tables(problem: Discrete) -> list[Term]:
    """The terms whose sum is the log weight of a joint state, with the evidence."""
    tables, known, measurements = problem.derived(reading_of)
    terms = [*tables, *(([v], logs) for v, logs in known.items())]
    for each in measurements:
        if each.observed:
            shape = problem.variables.sizes[list(each.parents)]
            terms.append((each.parents, _log_densities(each.family, each.value).reshape(shape)))
    return terms


def reading_of(problem: Discrete) -> Reading:
    if problem.written is None:
        raise NotApplicable("Enumeration reads the evidence as it was written, and this problem does not have it.")
    (evidence,) = problem.written
    observations, pins = (evidence.observations, evidence.states) if type(evidence) is Observed else (evidence, None)
    match problem.spec:
        case NetworkSpec() as network:
            return _network(network, problem, evidence)
        case DynamicNetwork() as dynamic:
            return _dynamic_network(dynamic, problem, evidence)
        case HMM() as hmm:
            return _hmm(hmm, problem, observations, pins)
        case CRF() as crf:
            return _crf(crf, problem, evidence)
        case GraphCRF() as crf:
            return _graph_crf(crf, problem, observations, pins)
    raise NotApplicable(f"Enumeration cannot read a {type(problem.spec).__name__}.")


def _network(network: NetworkSpec, problem: Discrete, evidence: Any) -> Reading:
    said, count = _by_variable(problem, evidence), len(problem.variables)
    return Reading(
        list(zip(network.scopes, map(log_of, network.potentials), strict=True)),
        {v: _log_likelihood(problem, v, known) for v, known in said.items() if v < count},
        [
            each._replace(value=float(str(said[v]))) if v in said else each
            for v, each in enumerate(network.measurements, count)
        ],
    )


def _by_variable(problem: Discrete, evidence: Any) -> dict[int, Any]:
    names = () if evidence is None else evidence.keys()
    return {problem.names.position(name): evidence[name] for name in names if not is_missing(evidence[name])}


def _log_likelihood(problem: Discrete, v: int, known: Any) -> Floats:
    """From a state, some states, or {state: likelihood}. A number stands for its bin, if the variable has bins."""
    if not isinstance(known, Mapping):
        several = isinstance(known, set | frozenset) or np.ndim(known)
        known = dict.fromkeys(known if several else [known[()] if isinstance(known, np.ndarray) else known], 1.0)
    states, edges = Names(problem.variables.states[v]), problem.variables.bins.get(v)
    weights = np.zeros(len(states))
    for state, weight in known.items():
        number = as_number(state)
        weights[states.position(state) if edges is None or number is None else sum(edges < number)] = weight
    return log_of(weights)


def _dynamic_network(network: DynamicNetwork, problem: Discrete, evidence: Any) -> Reading:
    import pandas as pd

    if isinstance(evidence, list | tuple):
        log = pd.DataFrame([{} if is_missing(row) else dict(row) for row in evidence], dtype=object)
    else:
        log = pd.DataFrame(evidence)
    _require_steps(len(log), len(problem.names) // len(network.variables))
    columns: dict[Name, Any] = {}
    for title, column in log.items():
        if (v := network.names.find(title)) is not None:
            name, cells = network.names[v], column.to_numpy()
            columns[name] = _encoded(network.tables[name], cells)[:, 0] if network.variables[name] is float else cells
    tables, known, measured, at = list[Term](), dict[int, Floats](), {}, problem.names.position
    for t, (name, states) in product(range(len(log)), network.variables.items()):
        v, cell = at((name, t)), columns[name][t] if name in columns else np.nan
        given = [at((earlier, t - 1)) for earlier in network.previous[name] if t]
        given += [at((parent, t)) for parent in network.parents[name]]
        table = network.start[name] if t == 0 and name in network.start else network.tables[name]
        if states is float:
            measured[v] = Measurement(problem.names[v], tuple(given), table, float(cell))
        else:
            tables.append(([*given, v], log_of(table)))
            known |= _pinned(v, states, cell)
    return Reading(tables, known, [measured[v] for v in sorted(measured)])


def _hmm(hmm: HMM, problem: Discrete, observations: Any, pins: Any) -> Reading:
    if hasattr(observations, "columns"):
        found = list(map(Names(list(observations.columns)).find, hmm.columns))
        if found and None not in found:
            observations = observations.iloc[:, found]
        elif titles := getattr(problem, "titles", ()):  # the others were taken for the steps' labels
            observations = observations.loc[:, observations.columns.isin(titles)]
    tables, log_moves = list[Term](), log_of(hmm.transitions)
    for t, seen in enumerate(_encoded(hmm.emissions, _steps(observations, problem))):
        tables.append(((t - 1, t), log_moves) if t else ([0], log_of(hmm.start)))
        tables.append(([t], _log_densities(hmm.emissions, seen)))
    known: dict[int, Floats] = {}
    for step, state in (
        pins.items()
        if isinstance(pins, Mapping)
        else enumerate(() if pins is None else np.ravel(np.array(pins, object)))
    ):
        known |= _pinned(problem.names.position(step), hmm.states, state)
    return Reading(tables, known)


def _crf(crf: CRF, problem: Discrete, evidence: Any) -> Reading:
    records = crf.reads_features and hasattr(evidence, "columns")
    x, tables = _steps(evidence.to_dict("records") if records else evidence, problem), list[Term]()
    for t in range(len(x)):
        if t:
            tables.append(((t - 1, t), crf.transitions + _weighted(crf.transition_features, crf.labels, 2, x, t)))
        status = _weighted(crf.status_features, crf.labels, 1, x, t)
        for feature, value in _features(x[t]) if crf.weights else ():
            if feature in crf.weights:
                status += [value * crf.weights[feature].get(label, 0.0) for label in crf.labels]
        tables.append(([t], status))
    return Reading(tables, {})


def _features(step: Any, prefix: str = "") -> Iterator[tuple[str, float]]:
    """The name and value of each feature in a mapping, or in a list of names, (key, value) pairs or numbers."""
    for number, entry in enumerate(step.items() if hasattr(step, "items") else step):
        if isinstance(entry, str | bytes):
            yield prefix + _text(entry), 1.0
            continue
        key, value = entry if isinstance(entry, tuple) else (number, entry)
        if isinstance(value, str | bytes):
            yield f"{prefix}{_text(key)}:{_text(value)}", 1.0
        elif np.iterable(value):
            yield from _features(value, f"{prefix}{_text(key)}:")
        else:
            yield prefix + _text(key), float(value)


def _text(name: object) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def _graph_crf(crf: GraphCRF, problem: Discrete, x: Any, pins: Any) -> Reading:
    at, tables = problem.names.position, list[Term]()
    tables += [([at(node)], _weighted(crf.status_features, crf.labels, 1, x, node)) for node in crf.nodes]
    tables += [(list(map(at, edge)), _weighted(crf.transition_features, crf.labels, 2, x, edge)) for edge in crf.edges]
    return Reading(tables, {v: _log_likelihood(problem, v, known) for v, known in _by_variable(problem, pins).items()})


def _weighted(features: Weighted, labels: Sequence[Name], arity: int, x: object, place: object) -> Floats:
    """The sum of weight * function(*labels, x, place), with an axis for each label. A weight may be -inf."""
    table = np.zeros(len(labels) ** arity)
    for function, weight in features:
        values = [float(function(*chosen, x, place)) for chosen in product(labels, repeat=arity)]
        table += [value and (weight if weight == -np.inf else weight * value) for value in values]
    return table.reshape([len(labels)] * arity)


def _steps(sequence: Any, problem: Discrete) -> Any:
    """A list, an array or a text with an entry for each step."""
    if isinstance(sequence, np.ma.MaskedArray):
        steps = sequence.tolist()
    elif hasattr(sequence, "__array__"):
        steps = np.asarray(sequence)
    else:
        steps = sequence if isinstance(sequence, str) else list(sequence)
    _require_steps(len(steps), len(problem.variables))
    return steps


def _encoded(family: Emissions, steps: Any) -> Any:
    """The family reads the steps backwards here, so that one which it puts in a wrong place lands in another."""
    return family.encode(steps[::-1], Names(()))[::-1]


def _require_steps(read: int, answered: int) -> None:
    if read != answered:
        raise BridgeError(f"Enumeration reads {read:,} steps in the evidence, but the other engines {answered:,}.")


def _pinned(v: int, states: Sequence[Name], cell: object) -> dict[int, Floats]:
    position = None if is_missing(cell) else position_in(Names(states), cell)
    return {} if position is None else {v: log_of(np.arange(len(states)) == position)}


def _log_densities(family: Emissions, value: object) -> Floats:
    return np.array([family.log_density(value, state) for state in range(family.state_count)])
