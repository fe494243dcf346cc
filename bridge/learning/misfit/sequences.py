"""The check of an HMM, a Markov chain or a dynamic network against its sequences."""

from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from bridge.answers.checkup import Checkup
from bridge.core.arrays import Ints
from bridge.core.limits import Limits
from bridge.emissions import Emissions
from bridge.engines.builtin.dynamic.joint_chain import ChainForm, parent_rows
from bridge.engines.builtin.graph.junction_tree import draw_states
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.kernels.forward_backward import drawn_paths
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.engines.builtin.sequence.chain import hmm_trellis
from bridge.learning.misfit.examination import Remedies, examined
from bridge.learning.misfit.residuals import SEED, Residuals, levels_of, of_numbers, of_states
from bridge.models.dynamic import DynamicNetwork, DynamicProblem, Tied, tied_tables
from bridge.models.hmm import HMM, HMMProblem
from bridge.models.markov_chain import MarkovChain

_CHANGES = "If the numbers drift or cycle, fit their changes from step to step."
OF_HMMS = Remedies(
    'Try more states or, for numbers that move together, emissions="full-gaussian".', f"Try more states. {_CHANGES}"
)
OF_CHAINS = Remedies("", "Try an HMM, or make each pair of steps one state.")
OF_LOGS = Remedies("Add to `parents`, or try more hidden states.", f"Add to `previous`, or try more states. {_CHANGES}")


def examine_hmm(record: HMMProblem, hmm: HMM) -> Checkup:
    rng, family = np.random.default_rng(SEED), hmm.emissions
    columns = [state := _states(record, hmm, "the hidden state", rng)]
    names = hmm.columns or ([f"column {d}" for d in range(family.width)] if family.width > 1 else ["the observation"])
    for own, values in family.split(record.values):
        own_names = names[len(columns) - 1 :]
        if symbols := own.column_symbols[0]:
            cells = np.where(values < len(symbols), values, -1)
            columns.append(of_states(own_names[0], symbols, cells, own.parts["emissions"], state.codes, rng))
            continue
        levels = levels_of(own, values, state.codes, rng)
        for name, column, own_levels in zip(own_names, values.T, levels.T, strict=False):
            residuals = of_numbers(name, column, own_levels, state.codes, rng)
            columns.append(residuals._replace(family=own if own.correlated else None))
    return examined(columns, record.starts, OF_HMMS)


def examine_chain(record: HMMProblem, chain: MarkovChain) -> Checkup:
    return examined([_states(record, chain.hmm, "the state", np.random.default_rng(SEED))], record.starts, OF_CHAINS)


def _states(record: HMMProblem, hmm: HMM, name: str, rng: np.random.Generator) -> Residuals:
    path = _drawn_path(hmm_trellis(hmm, record), rng)
    rows = np.roll(path, 1)
    rows[record.starts[:-1]] = len(hmm.states)
    return of_states(name, hmm.states, path, np.vstack([hmm.transitions, hmm.start]), rows, rng)


def examine_logs(record: DynamicProblem, limits: Limits, network: DynamicNetwork) -> Checkup:
    rng, variables, count = np.random.default_rng(SEED), network.numbered, len(network.numbered)
    cells, (tables, families) = _drawn_cells(record, network, rng, limits), tied_tables(network, record.starts)
    parents = [scope[:-1] for scope in network.later.scopes] + [each.parents for each in network.later.measurements]
    order = [*TopologicalSorter({v: [u for u in parents[v] if u >= 0] for v in range(count)}).static_order()]
    order += range(count, len(parents))
    every: list[Tied[Any]] = [*tables, *families]
    columns = []
    for v in order:
        name, rows, first_row = network.names[v], np.empty(record.steps, dtype=np.int64), 0
        levels, stacked = np.empty(record.steps), []
        for tied in (each for each in every if each.name == name):  # at the start, and later
            own_rows = parent_rows(cells, variables.sizes, tied)
            rows[tied.steps] = first_row + own_rows
            first_row += int(variables.sizes[list(tied.parents)].prod())
            if isinstance(tied.table, Emissions):
                values = record.values[tied.steps, tied.column, None]
                levels[tied.steps] = levels_of(tied.table, values, own_rows, rng)[:, 0]
            else:
                stacked.append(tied.table.reshape(-1, variables.sizes[v]))
        if v < count:
            column = of_states(name, variables.states[v], cells[:, v], np.vstack(stacked), rows, rng)
        else:
            column = of_numbers(name, record.values[:, v - count], levels, rows, rng)
        columns.append(column._replace(parents=[(order.index(u % count), int(u < 0)) for u in parents[v]]))
    return examined(columns, record.starts, OF_LOGS)


def _drawn_cells(record: DynamicProblem, network: DynamicNetwork, rng: np.random.Generator, limits: Limits) -> Ints:
    """[steps, V], with at least the variables that have children filled in."""
    chain = ChainForm(network, record)
    if chain.suits(limits):
        return chain.cells_on(_drawn_path(chain.trellis()[0], rng))
    logs = (replace(record.between(first, end), spec=network) for first, end in pairwise(record.starts.tolist()))
    return np.vstack([draw_states(graph_of(log), 1, rng, limits).reshape(log.cells.shape) for log in logs])


def _drawn_path(trellis: Trellis, rng: np.random.Generator) -> Ints:
    """One path from the posterior of each sequence. They are drawn as one, in which a move starts each afresh."""
    moves, steps = trellis.moves.logs, len(trellis.row_of)
    if len(trellis.starts) > 2:
        move_of = trellis.move_of.copy() if len(moves) > 1 else np.zeros(steps, dtype=np.int64)
        move_of[trellis.starts[:-1]] = len(moves)
        moves = np.concatenate([moves, np.broadcast_to(trellis.log_start, moves[:1].shape)])
        trellis = trellis._replace(moves=LogTables(moves), starts=np.array([0, steps]), move_of=move_of)
    paths = drawn_paths(trellis, 1, rng)
    assert paths is not None  # the model was fitted to these sequences
    return paths[0]
