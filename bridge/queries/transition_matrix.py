"""The exact transition matrix of a sampler on a small model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import OptionError
from bridge.core.names import Name, Names, listing
from bridge.core.options import whole
from bridge.engines.builtin.lowering import graph_of
from bridge.models.spec import Spec
from bridge.queries.infer import explaining_clashes, problem_of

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
        """The distribution that the chain leaves unchanged, or None if some state cannot be reached from another.

        It is found by state reduction (Grassmann, Taksar and Heyman), which never subtracts, and so stays accurate
        when the chain barely moves between modes.
        """
        reduced, weights = self.matrix.copy(), np.ones(len(self.matrix))
        for last in range(len(reduced) - 1, 0, -1):
            leaving, entering = reduced[last, :last], reduced[:last, last]
            if not (leaving.any() and entering.any()):
                return None
            entering /= leaving.sum()
            reduced[:last, :last] += np.outer(entering, leaving)
        for last in range(1, len(reduced)):
            weights[last] = weights[:last] @ reduced[:last, last]
            weights[: last + 1] /= weights[: last + 1].sum()
        return weights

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


def transition_matrix(
    model: Spec,
    evidence: Any = None,
    method: str = "gibbs",
    *,
    scan: str = "ordered",
    blocks: bool = True,
    proposal_probability: Callable[[State, State], float] | None = None,
    hastings: bool = True,
    seed: int = 0,
) -> TransitionMatrix:
    """The transition matrix of "gibbs", "single-site" or "metropolis".

    With `scan="ordered"` a step updates every variable or block in turn, as the samplers do. With "random" it
    updates one, taken at random, which is the version that has detailed balance. `blocks` and `seed` choose the
    blocks of "gibbs". `proposal_probability(old, new)` is q(old to new) for "metropolis", and `hastings=False`
    leaves q out of the acceptance probability, to show what that fault does.
    """
    from bridge.queries import moves

    methods = Names(["gibbs", "single-site", "metropolis"])
    if (position := methods.find(method)) is None:
        raise OptionError(f"`transition_matrix` has no method {method!r}. The choices are {listing(methods)}.")
    if scan not in ("ordered", "random"):
        raise OptionError(f'`scan` must be "ordered" or "random", not {scan!r}.')
    method, problem = methods[position], problem_of(model, evidence)
    if method != "metropolis" and (proposal_probability is not None or not hastings):
        raise OptionError('`proposal_probability` and `hastings` belong to method="metropolis".')
    graph = graph_of(problem)
    with explaining_clashes(problem):
        space = moves.state_space(graph)
    if method == "gibbs":
        sweeps = moves.gibbs(space, blocks, np.random.default_rng(whole("seed", seed)))
    elif method == "single-site":
        sweeps = [moves.single_site(space)]
    else:
        sweeps = [[moves.metropolis(space, proposal_probability, hastings)]]

    def combined(updates: list[Floats]) -> Floats:
        return reduce(np.matmul, updates) if scan == "ordered" else np.mean(updates, axis=0)

    sweeps = [sweep or [moves.Move(np.eye(len(space.target)), 1.0)] for sweep in sweeps]
    matrix = np.mean([combined([move.matrix for move in sweep]) for sweep in sweeps], axis=0)
    rate = np.mean([move.acceptance_rate for move in chain.from_iterable(sweeps)])
    return TransitionMatrix(method, space.named, matrix, space.target, float(rate))
