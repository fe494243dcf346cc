"""Questions about a chain that need the forward pass alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.core.display import Displayed
from bridge.core.errors import ImpossibleEvidence, NotApplicable
from bridge.core.options import whole
from bridge.engines.builtin.chain import Chain, chain_of
from bridge.engines.builtin.kernels.forward_backward import filtered
from bridge.engines.builtin.smoothing import check_room
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Spec, checked_spec

if TYPE_CHECKING:
    import pandas as pd


def log_likelihood(model: Spec, sequence: Any) -> float:
    """log P(sequence), which is -inf for an impossible one."""
    return filtered(_chain(model, sequence).trellis).log_z.item()


def filtering(model: Spec, sequence: Any) -> Answer:
    """P(state at step t | the observations up to t), for every t: what was known at the time."""
    chain = _chain(model, sequence)
    beliefs, log_z, _ = filtered(chain.trellis)
    if log_z[0] == -np.inf:
        raise ImpossibleEvidence(chain.why_impossible())
    return Answer(Probabilities(chain.variables, beliefs.ravel()), log_z.item(), method="filtering")


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """Two tables with a row for each step ahead: P(state), and P(symbol) or the observation's mean and sd."""

    states: "pd.DataFrame"
    observations: "pd.DataFrame"

    def __repr__(self) -> str:
        return f"<Forecast of steps {self.states.index[0]} to {self.states.index[-1]}>"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat([self.states.add_prefix("state "), self.observations], axis=1)


def forecast(model: Spec, sequence: Any, steps: int = 1) -> Forecast:
    """The states and observations of the `steps` steps that follow the sequence."""
    import pandas as pd

    steps = whole("steps", steps, 1)
    hmm: Any = model.hmm if isinstance(model, MarkovChain) else model
    past = filtering(hmm, sequence).to_numpy()
    check_room(steps, len(hmm.states))
    beliefs, belief = np.empty((steps, len(hmm.states))), past[-1]
    for step in range(steps):
        beliefs[step] = belief = belief @ hmm.transitions
    index = pd.RangeIndex(len(past), len(past) + steps, name="step")
    return Forecast(pd.DataFrame(beliefs, index, list(hmm.states)), pd.DataFrame(hmm.emissions.predict(beliefs), index))


def _chain(model: Spec, sequence: Any) -> Chain:
    if isinstance(model, Spec) and not isinstance(model, HMM | MarkovChain):
        raise NotApplicable(f"This takes an HMM or a MarkovChain, not a {type(model).__name__}. Try bridge.infer.")
    problem = checked_spec(model).given(sequence)
    assert isinstance(problem, ChainProblem)
    chain = chain_of(problem)
    check_room(*chain.shape)
    return chain
