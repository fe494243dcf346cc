"""A sampler's transition matrix, and what can be read from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import NotApplicable
from bridge.core.names import Name
from bridge.models.markov_chain import MarkovChain

if TYPE_CHECKING:
    import pandas as pd


#: Flows that differ by no more than rounding are in balance.
BALANCE_TOLERANCE = 1e-12

State = dict[Name, Name]


@dataclass(frozen=True, eq=False, repr=False)
class TransitionMatrix(Displayed):
    """`matrix[i, j]` is the chance that one step of a sampler leads from `states[i]` to `states[j]`.

    `states` are those of positive probability, and `target` their posterior. `acceptance_rate` is the expected
    share of accepted moves when the state is drawn from the target.
    """

    method: str
    states: list[State]
    matrix: Floats
    target: Floats
    acceptance_rate: float

    def __repr__(self) -> str:
        return f"<TransitionMatrix of {self.method} over {len(self.states)} states>"

    @cached_property
    def balance_error(self) -> float:
        """The largest |p(i) T(i, j) - p(j) T(j, i)|."""
        flow = self.target[:, None] * self.matrix
        return float(np.abs(flow - flow.T).max())

    @property
    def detailed_balance(self) -> bool:
        return self.balance_error <= BALANCE_TOLERANCE

    @cached_property
    def stationary(self) -> Floats | None:
        """The distribution that the chain leaves unchanged, or None if the chain falls into parts that never meet."""
        try:
            with np.errstate(divide="raise", over="raise"):  # the chance of crossing may be too small for a float
                shares = MarkovChain(list(range(len(self.target))), self.target, self.matrix).stationary()
        except (NotApplicable, FloatingPointError):
            return None
        return np.array(list(shares.values()))

    @cached_property
    def spectral_gap(self) -> float:
        """1 less the second largest modulus of an eigenvalue. The chain forgets its start in about 1 / gap steps."""
        moduli = np.sort(np.abs(np.linalg.eigvals(self.matrix)))
        return max(1 - float(moduli[:-1].max(initial=0)), 0.0)

    def to_frame(self) -> "pd.DataFrame":
        """The matrix, with the joint states as the labels of both axes."""
        import pandas as pd

        labels = pd.MultiIndex.from_tuples([tuple(state.values()) for state in self.states], names=list(self.states[0]))
        return pd.DataFrame(self.matrix, labels, labels)
