"""The check of an HMM or a Markov chain against its sequences. That of a dynamic network builds on it."""

import numpy as np

from bridge.answers.checkup import Checkup
from bridge.core.arrays import Ints
from bridge.engines.builtin.kernels.forward_backward import drawn_paths
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.engines.builtin.sequence.chain import hmm_trellis
from bridge.learning.misfit.examination import Remedies, examined
from bridge.learning.misfit.residuals import SEED, Residuals, levels_of, of_numbers, of_states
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
    path = drawn_path(hmm_trellis(hmm, record), rng)
    rows = np.roll(path, 1)
    rows[record.starts[:-1]] = len(hmm.states)
    return of_states(name, hmm.states, path, np.vstack([hmm.transitions, hmm.start]), rows, rng)


def drawn_path(trellis: Trellis, rng: np.random.Generator) -> Ints:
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
