"""Mean field: coordinate ascent on the ELBO, from several starts."""

from typing import Any

import numpy as np

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats
from bridge.core.options import number, whole
from bridge.core.parallel import in_parallel
from bridge.core.progress import progress
from bridge.engines.builtin import product
from bridge.engines.builtin.groups import checked_groups, grouped, singletons, spread
from bridge.engines.builtin.kernels.coordinate_ascent import Groups, ascend, expected_log_weight
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.support import feasible_state
from bridge.engines.builtin.lowering import graph_of
from bridge.models.spec import Discrete

#: The default restarts are as many as hold this many variables between them, from 1 to MOST_RESTARTS. On a larger
#: model each start is good in some places and bad in others, so that the best of many is little better.
RESTART_VARIABLES, MOST_RESTARTS = 50_000, 9

#: Every start runs to this tolerance, and only the best goes on to the user's.
ROUGH = 1e-3

#: Below this many table entries, threads cost more than they save.
WORTH_THREADS = 20_000


class Ascent:
    """Coordinate ascent from independent variables with the given flat marginals, whose ELBO must be finite.

    `history` has the ELBO at the start and after each sweep.
    """

    def __init__(self, groups: Groups, marginals: Floats) -> None:
        self.groups, self.size, self.converged = groups, len(marginals), False
        self.joint, self.q = spread(groups, marginals)
        self.history = np.array([expected_log_weight(groups.factors, self.q)[0] + product.entropy(self.joint)])

    @property
    def marginals(self) -> Floats:
        return np.minimum(self.q[: self.size], 1.0)

    def run(self, tolerance: float, max_iterations: int) -> "Ascent":
        """Go on until converged, or until there have been `max_iterations` sweeps in all."""
        gains, self.converged = ascend(
            self.groups, self.joint, self.q, tolerance, max_iterations + 1 - len(self.history)
        )
        self.history = np.append(self.history, self.history[-1] + np.cumsum(gains))
        return self


def on_discrete(
    problem: Discrete,
    *,
    groups: Any = (),
    restarts: int | None = None,
    max_iterations: int = 20_000,
    tolerance: float = 1e-9,
    memory_limit: float | None = None,
    seed: int = 0,
) -> VariationalAnswer:
    """The best of one uniform start and `restarts` random ones. Each of `groups` lists variables to keep joint."""
    graph = graph_of(problem)
    named, factors = checked_groups(graph.names, groups), graph.posterior.factors
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    if restarts is None:
        restarts = min(max(RESTART_VARIABLES // len(factors.sizes), 1), MOST_RESTARTS)
    rngs = np.random.default_rng(seed).spawn(1 + whole("restarts", restarts))
    partition = grouped(factors, named, memory_limit)
    jobs = [(factors, partition, rng, start > 0, max(tolerance, ROUGH), most) for start, rng in enumerate(rngs)]
    histories: list[Floats] = []
    with progress("Mean field", len(jobs) + 1) as advance:
        for ascent in in_parallel(_one_start, jobs, 1 if len(factors.log_tables) < WORTH_THREADS else None):
            if all(ascent.history[-1] > history[-1] for history in histories):
                best, place = ascent, len(histories)
            histories.append(ascent.history)
            advance(1)
        histories[place] = (best.run(tolerance, most) if tolerance < ROUGH else best).history
    return VariationalAnswer(
        Probabilities(graph.variables, graph.posterior.expand(best.marginals)),
        elbo=float(best.history[-1]),
        doubt=None if best.converged else still_moving(best.history),
        history=best.history,
        histories=tuple(histories),
        iterations=len(best.history) - 1,
    )


def still_moving(history: Floats) -> str:
    return (
        f"The marginals were still moving in sweep {len(history) - 1:,}, which raised the ELBO by "
        f"{max(history[-1] - history[-2], 0):.2g}. Raise `max_iterations`."
    )


def _one_start(
    factors: Factors, groups: Groups, rng: np.random.Generator, random: bool, tolerance: float, max_iterations: int
) -> Ascent:
    marginals = product.start(factors, rng, random)
    if product.has_zeros(factors):
        # The ELBO is finite only if q avoids every zero. A single feasible state does, and the sweeps widen it.
        # Which one decides the optimum, so most starts first look around with the zeros softened.
        if random and rng.random() < 1 / 3:
            state = feasible_state(factors, rng)
        else:
            guide = Ascent(singletons(product.softened(factors)), marginals).run(ROUGH, 100)
            state = product.feasible_state_near(factors, guide.marginals, rng)
        marginals = product.point_mass(factors, state)
    return Ascent(groups, marginals).run(tolerance, max_iterations)
