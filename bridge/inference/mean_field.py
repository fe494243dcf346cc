"""Mean field: coordinate ascent on the ELBO, from several starts."""

from typing import Any, NamedTuple

import numpy as np

from bridge.graph.factor_graph import FactorGraph
from bridge.graph.posterior import feasible_state
from bridge.inference import product
from bridge.inference.approximate import VariationalAnswer
from bridge.inference.groups import checked_groups, grouped, singletons, spread
from bridge.inference.marginals import Probabilities
from bridge.kernels.factors import Factors, Floats, Ints
from bridge.kernels.mean_field import Groups, ascend, expected_log_weight
from bridge.kernels.support import incidence
from bridge.options import number, whole
from bridge.parallel import in_parallel
from bridge.progress import progress

#: Below this many table entries, threads cost more than they save.
WORTH_THREADS = 20_000


class Ascent(NamedTuple):
    """Flat marginals, and the ELBO at the start and after each sweep."""

    marginals: Floats
    history: Floats
    converged: bool


def on_graph(
    graph: FactorGraph,
    *,
    groups: Any = (),
    restarts: int = 9,
    max_iterations: int = 5000,
    tolerance: float = 1e-9,
    memory_limit: float | None = None,
    seed: int = 0,
) -> VariationalAnswer:
    """The best of one uniform start and `restarts` random ones. Each of `groups` lists variables to keep joint."""
    named = checked_groups(graph.names, groups)
    limits = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    rngs = np.random.default_rng(seed).spawn(1 + whole("restarts", restarts))
    factors = graph.posterior.factors
    partition = grouped(factors, named, memory_limit)
    jobs = [(factors, partition, rng, start > 0, *limits) for start, rng in enumerate(rngs)]
    best, histories = None, []
    with progress("Mean field", len(jobs)) as advance:
        for ascent in in_parallel(_one_start, jobs, 1 if len(factors.log_tables) < WORTH_THREADS else None):
            histories.append(ascent.history)
            best = ascent if best is None or _better(ascent, best) else best
            advance(1)
    assert best is not None
    return VariationalAnswer(
        Probabilities(graph.variables, graph.posterior.expand(best.marginals)),
        elbo=float(best.history[-1]),
        doubt=None if best.converged else still_moving(best.history),
        form=graph,
        history=best.history,
        histories=tuple(histories),
        iterations=len(best.history) - 1,
    )


def still_moving(history: Floats) -> str:
    return (
        f"The marginals were still moving in sweep {len(history) - 1:,}, which raised the ELBO by "
        f"{max(history[-1] - history[-2], 0):.2g}. Raise `max_iterations`."
    )


def ascent_from(groups: Groups, marginals: Floats, max_iterations: int, tolerance: float) -> Ascent:
    """Coordinate ascent from independent variables with these flat marginals, whose ELBO must be finite."""
    joint, q = spread(groups, marginals)
    first = expected_log_weight(groups.factors, q)[0] + product.entropy(joint)
    gains = np.empty(max_iterations)
    sweeps = ascend(groups, incidence(groups.factors), joint, q, tolerance, gains)
    history = first + np.cumsum(np.append(0.0, gains if sweeps < 0 else gains[:sweeps]))
    return Ascent(np.minimum(q[: len(marginals)], 1.0), history, sweeps >= 0)


def point_mass(factors: Factors, joint_state: Ints) -> Floats:
    marginals = np.zeros(factors.state_starts[-1])
    marginals[factors.state_starts[:-1] + joint_state] = 1.0
    return marginals


def _one_start(
    factors: Factors, groups: Groups, rng: np.random.Generator, random: bool, max_iterations: int, tolerance: float
) -> Ascent:
    marginals = product.start(factors, rng, random)
    if product.has_zeros(factors):
        # The ELBO is finite only if q avoids every zero. A single feasible state does, and the sweeps widen it.
        # Which one decides the optimum, so most starts first look around with the zeros softened.
        if random and rng.random() < 1 / 3:
            state = feasible_state(factors, rng)
        else:
            guide = ascent_from(singletons(product.softened(factors)), marginals, 100, 1e-3)
            state = product.feasible_state_near(factors, guide.marginals, rng)
        marginals = point_mass(factors, state)
    return ascent_from(groups, marginals, max_iterations, tolerance)


def _better(one: Ascent, other: Ascent) -> bool:
    """Whether the ELBO is higher by more than rounding, or else as high and converged where the other is not."""
    gap, rounding = one.history[-1] - other.history[-1], 1e-12 * (1 + abs(other.history[-1]))
    return bool(gap > rounding or (gap >= -rounding and one.converged and not other.converged))
