"""Views of models."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.report.sheet import Sheet, Table, counted, joined, number, prose
from bridge.report.views.answers import MOST_COLUMNS, distributions

if TYPE_CHECKING:
    from bridge.models.bayesian import BayesianNetwork
    from bridge.models.hmm import HMM
    from bridge.models.markov import MarkovNetwork


def bayesian_network(model: BayesianNetwork) -> Sheet:
    arrows = sum(map(len, model.parents.values()))
    rows = ([name, joined(states, 4), prose(joined(model.parents[name]))] for name, states in model.variables.items())
    return Sheet(
        f"Bayesian network of {counted(len(model.variables), 'variable')} and {counted(arrows, 'arrow')}",
        [Table(["variable", "states", "parents"], rows, len(model.variables))],
    )


def markov_network(model: MarkovNetwork) -> Sheet:
    variables = ([name, prose(joined(states))] for name, states in model.variables.items())
    factors = ([joined(scope, 6), prose(entries(table))] for scope, table in model.factors)
    return Sheet(
        f"Markov network of {counted(len(model.variables), 'variable')} and {counted(len(model.factors), 'factor')}",
        [
            Table(["variable", "states"], variables, len(model.variables)),
            Table(["factor on", "potentials"], factors, len(model.factors)),
        ],
    )


def hmm(model: HMM) -> Sheet:
    emissions: Any = model.emissions
    if hasattr(emissions, "symbols"):
        emitted = distributions("state", model.states, emissions.symbols, emissions.probabilities, "Emissions:")
    else:
        names = [each.name for each in fields(emissions) if each.init]
        rows = [
            [state, *(number(entries(getattr(emissions, name)[s])) for name in names)]
            for s, state in enumerate(model.states)
        ]
        emitted = Table(["state", *names], rows, caption="Emissions:")
    return Sheet(
        f"Hidden Markov model of {counted(len(model.states), 'state')} with {type(emissions).__name__} emissions",
        [dynamics(model), emitted],
    )


def dynamics(model: Any) -> Table:
    table = np.vstack([model.start, model.transitions])
    return distributions("from", ["(start)", *model.states], model.states, table, "Transitions:")


def entries(table: Any) -> str:
    """A small table as nested lists, and a large one by its shape and range."""
    if np.ndim(table) == 0:
        return f"{table:.6g}"
    if table.size > MOST_COLUMNS:
        return f"{' x '.join(map(str, table.shape))} entries, {table.min():.3g} to {table.max():.3g}"
    return f"[{', '.join(map(entries, table))}]"
