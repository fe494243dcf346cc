"""Views of models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.emissions import Categorical, Emissions, Mixed
from bridge.models.bayesian import BayesianNetwork, is_measured
from bridge.models.crf import CRF
from bridge.models.density import Density
from bridge.models.dynamic import DynamicNetwork
from bridge.models.feature_functions import name_of
from bridge.models.gaussian_field import GaussianField
from bridge.models.graph_crf import GraphCRF
from bridge.models.hmm import HMM
from bridge.models.markov import MarkovNetwork
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import Spec
from bridge.report.pymc_models import nodes_of, pymc_model_in
from bridge.report.sheet import Sheet, Table, counted, joined, number, prose, view
from bridge.report.views.of_answers import MOST_COLUMNS, distributions, frame_table

#: A network with no more numbers than this shows them; a larger one shows its structure.
MOST_ENTRIES = 40


def sheet_of_spec(model: Spec) -> Sheet:
    """With the model's name and interventions before its title."""
    sheet = view(model)
    return sheet._replace(title=f"{model.title}: {sheet.title}") if model.title else sheet


@view.register
def bayesian_network(model: BayesianNetwork) -> Sheet:
    arrows = sum(map(len, model.parents.values()))
    rows = ([name, _states(states), prose(joined(model.parents[name]))] for name, states in model.variables.items())
    few = sum(table.size for table in model.potentials) + 2 * len(model.measurements) <= MOST_ENTRIES
    given = {name: {parent: model.variables[parent] for parent in model.parents[name]} for name in model.variables}
    return Sheet(
        f"Bayesian network of {counted(len(model.variables), 'variable')} and {counted(arrows, 'arrow')}",
        [_conditional(name, states, given[name], model.tables[name]) for name, states in model.variables.items()]
        if few
        else [Table(["variable", "states", "parents"], rows, len(model.variables))],
    )


@view.register
def dynamic_network(model: DynamicNetwork) -> Sheet:
    rows = [
        [name, _states(states), joined(model.previous[name]), prose(joined(model.parents[name]))]
        for name, states in model.variables.items()
    ]
    parts = [Table(["variable", "states", "parents a step before", "parents"], rows)]
    if sum(table.size for table in model.later.potentials) <= MOST_ENTRIES:
        for name, states in model.variables.items():
            now = {parent: model.variables[parent] for parent in model.parents[name]}
            before: dict[Name, Sequence[Name]] = {
                f"{source}[t-1]": model.variables[source] for source in model.previous[name]
            }
            parts += [_conditional(f"{name}[0]", states, now, model.start[name])] if name in model.start else []
            parts.append(_conditional(name, states, before | now, model.tables[name]))
    return Sheet(f"Dynamic network of {counted(len(rows), 'variable')} a step", parts)


def _states(states: Any) -> str:
    return "a number" if is_measured(states) else joined(states, 4)


def _conditional(name: Name, states: Any, parents: Mapping[Name, Sequence[Name]], table: Floats | Emissions) -> Table:
    cases, caption = product(*parents.values()), f"P({name} | {joined(parents)})" if parents else f"P({name})"
    if isinstance(table, Emissions):
        return _parameters(table, list(parents), cases, f"{caption}, {type(table).__name__}")
    rows = [[*case, *row] for case, row in zip(cases, table.reshape(-1, len(states)).tolist(), strict=True)]
    return Table([*parents, *(f"{name}={state}" for state in states)], rows, caption=caption)


def _parameters(family: Any, heads: Sequence[Name], cases: Iterable[Sequence[Name]], caption: str) -> Table:
    """A row for each state of a numeric family."""
    names = [each.name for each in fields(family) if each.init]
    rows = [[*case, *(number(entries(getattr(family, name)[s])) for name in names)] for s, case in enumerate(cases)]
    return Table([*heads, *names], rows, caption=caption)


@view.register
def markov_network(model: MarkovNetwork) -> Sheet:
    variables = ([name, prose(joined(states))] for name, states in model.variables.items())
    factors = (
        [joined(scope, 6), prose(entries(table))]
        for (scope, _), table in zip(model.factors, model.potentials, strict=True)
    )
    return Sheet(
        f"Markov network of {counted(len(model.variables), 'variable')} and {counted(len(model.factors), 'factor')}",
        [
            Table(["variable", "states"], variables, len(model.variables)),
            Table(["factor on", "potentials"], factors, len(model.factors)),
        ],
    )


@view.register
def hmm(model: HMM) -> Sheet:
    emissions = model.emissions
    if isinstance(emissions, Mixed):
        emitted = [_emitted(model, family, [column]) for column, family in emissions.families.items()]
    else:
        emitted = [_emitted(model, emissions, model.columns)]
    return Sheet(
        f"Hidden Markov model of {counted(len(model.states), 'state')} with {type(emissions).__name__} emissions",
        [dynamics(model), *emitted],
    )


def _emitted(model: HMM, family: Emissions, columns: Sequence[Name]) -> Table:
    caption = f"Emissions of {joined(columns, 20)}:" if columns else "Emissions:"
    if isinstance(family, Categorical):
        return distributions("state", model.states, family.symbols, family.probabilities, caption)
    return _parameters(family, ["state"], zip(model.states), caption)


@view.register
def markov_chain(model: MarkovChain) -> Sheet:
    return Sheet(f"Markov chain of {counted(len(model.states), 'state')}", [dynamics(model)])


@view.register
def crf(model: CRF) -> Sheet:
    if not model.labels:
        return Sheet("Chain CRF with no labels yet: a template for bridge.fit")
    weights = model.to_frame()
    return Sheet(
        f"Chain CRF of {counted(len(model.labels), 'label')} and {counted(len(weights), 'weight')}",
        [f"Labels: {joined(model.labels, 20)}", frame_table(weights, "Weights, the largest first:", index=False)],
    )


@view.register
def graph_crf(model: GraphCRF) -> Sheet:
    kinds = {"status": model.status_features, "transition": model.transition_features}
    rows = [[kind, name_of(function), weight] for kind, features in kinds.items() for function, weight in features]
    return Sheet(
        f"CRF on {counted(len(model.nodes), 'node')} and {counted(len(model.edges), 'edge')}",
        [f"Labels: {joined(model.labels, 20)}", Table(["kind", "feature", "weight"], rows)],
    )


@view.register
def gaussian_field(model: GaussianField) -> Sheet:
    diagonal, neighbours = model.precision.diagonal(), (model.precision != 0).sum(axis=1) - 1
    rows = zip(model.variables, model.mean, diagonal, map(float, neighbours), strict=True)
    return Sheet(
        f"Gaussian field of {counted(len(diagonal), 'variable')} and {counted(int(neighbours.sum()) // 2, 'edge')}",
        [Table(["variable", "mean", "own precision", "neighbours"], rows, len(diagonal))],
    )


@view.register
def density(model: Density) -> Sheet:
    rows = [[name, float(low), float(high)] for name, (low, high) in model.bounds.items()]
    return Sheet(f"Density of {counted(len(rows), 'variable')}", [Table(["variable", "from", "to"], rows)])


@view.register
def other_spec(model: Spec) -> Sheet:
    """Such as a user's PyMC model, whose class cannot be named here without loading PyMC."""
    if (written := pymc_model_in(model)) is None:
        return Sheet(type(model).__name__)
    rows = [
        [node.name, node.kind + ", observed" * node.observed, node.plate, prose(joined(node.parents))]
        for node in nodes_of(written)
    ]
    table = Table(["variable", "kind", "size", "parents"], rows)
    return Sheet(f"PyMC model over {joined((each.name for each in written.free_RVs), 8)}", [table])


def dynamics(model: HMM | MarkovChain) -> Table:
    table = np.vstack([model.start, model.transitions])
    return distributions("from", ["(start)", *model.states], model.states, table, "Transitions:")


def entries(table: Floats) -> str:
    """A small table as nested lists, and a large one by its shape and range."""
    if np.ndim(table) == 0:
        return f"{table:.6g}"
    if table.size > MOST_COLUMNS:
        return f"{' x '.join(map(str, table.shape))} entries, {table.min():.3g} to {table.max():.3g}"
    return f"[{', '.join(map(entries, table))}]"
