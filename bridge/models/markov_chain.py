"""Markov chains whose states are seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.checks import checked_dynamics
from bridge.core.codes import Codes
from bridge.core.errors import NotApplicable
from bridge.core.names import Name, glimpse
from bridge.emissions import Categorical
from bridge.inputs.sequences import StepColumns
from bridge.models.hmm import HMM, HMMProblem
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Evidence


@dataclass(frozen=True, eq=False, repr=False)
class MarkovChain(ChainSpec):
    """P(states) = start[s_0] * product of transitions[s_t-1][s_t]. Evidence lists the states, with None for a gap."""

    states: Sequence[Name]
    start: Any
    transitions: Any

    directed = True

    def __post_init__(self) -> None:
        states, start, transitions = checked_dynamics(self.states, self.start, self.transitions)
        self._settle(states=states, start=start, transitions=transitions, codes=Codes(states))

    def __repr__(self) -> str:
        return f"<MarkovChain over {glimpse(self.states)}>"

    @cached_property
    def hmm(self) -> HMM:
        """The same model, as an HMM in which each state shows its own name."""
        return HMM(self.states, self.start, self.transitions, Categorical(self.states, np.eye(len(self.states))))

    @property
    def step_columns(self) -> StepColumns:
        return StepColumns((), [self.states])

    @property
    def known_states(self) -> None:
        return None

    def given(self, evidence: Evidence = None) -> HMMProblem:
        return self.hmm.given(evidence)

    def given_many(self, sequences: Sequence[Evidence]) -> HMMProblem:
        return self.hmm.given_many(sequences)

    def probability(self, sequence: Evidence) -> float:
        """P(sequence). For a long one this underflows to 0; bridge.log_likelihood does not."""
        problem, size = self.given(sequence), len(self.states)
        shown, pins = problem.values, problem.values if problem.pins is None else problem.pins
        if ((shown != pins) & (np.maximum(shown, pins) < size)).any():
            return 0.0
        steps = np.flatnonzero(np.minimum(shown, pins) < size)
        states, gaps = np.minimum(shown, pins)[steps], np.diff(steps)
        if not len(steps):
            return 1.0
        probability = (self.start @ np.linalg.matrix_power(self.transitions, steps[0]))[states[0]]
        for gap in np.unique(gaps):
            before = np.flatnonzero(gaps == gap)
            probability *= np.linalg.matrix_power(self.transitions, gap)[states[before], states[before + 1]].prod()
        return float(probability)

    def stationary(self) -> dict[Name, float]:
        """The one distribution p with p @ transitions = p: the long-run share of time in each state."""
        from scipy.sparse.csgraph import connected_components

        linked = self.transitions > 0
        _, group = connected_components(linked, connection="strong")
        closed = np.setdiff1d(group, group[(linked & (group[:, None] != group)).any(axis=1)])
        if len(closed) > 1:
            one, other = (self.states[int(np.argmax(group == each))] for each in closed[:2])
            raise NotApplicable(
                f"The chain has more than one stationary distribution: neither of {one!r} and {other!r} ever leads "
                "to the other. bridge.forecast gives the distribution after any number of steps."
            )
        recurrent = group == closed[0]
        shares = np.zeros(len(self.states))
        shares[recurrent] = _balance(self.transitions[np.ix_(recurrent, recurrent)])
        return dict(zip(self.states, shares.tolist(), strict=True))


def _balance(moves: Floats) -> Floats:
    """State reduction (Grassmann, Taksar and Heyman). It never subtracts, so rare moves keep their precision."""
    for n in range(len(moves) - 1, 0, -1):
        if (leaving := moves[n, :n].sum()) < 1e-290:
            raise NotApplicable("Some states lead to others with a probability below 1e-290, which cannot be resolved.")
        moves[:n, n] /= leaving
        moves[:n, :n] += np.outer(moves[:n, n], moves[n, :n])
    shares = np.ones(len(moves))
    for n in range(1, len(moves)):
        shares[n] = shares[:n] @ moves[:n, n]
        shares[: n + 1] /= shares[: n + 1].sum()
    return shares
