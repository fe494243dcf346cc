"""ADVI on discrete variables: the mean-field objective, climbed by stochastic gradients in `pm.fit`.

ADVI needs continuous variables. Here there is an amplitude a for each state, which stands for the product
distribution q(s) = a(s)^2 / sum a^2. Their log density is SHARPNESS times the ELBO of q, so the Gaussian that ADVI
fits gathers around the best q. Logits would do too, but their gradient vanishes once a state has become rare.
"""

from typing import NamedTuple

import numpy as np

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, Ints, log_of, starts_of
from bridge.core.errors import OptionError
from bridge.core.options import number, whole
from bridge.core.quiet import quiet
from bridge.engines.builtin import product
from bridge.engines.builtin.groups import singletons
from bridge.engines.builtin.kernels.coordinate_ascent import expected_log_weight
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.mean_field import Ascent
from bridge.engines.builtin.posterior import Posterior, condition
from bridge.engines.pymc.fitting import Schedule, pymc_fit
from bridge.models.spec import Discrete

SHARPNESS = 1e6

SCHEDULE = Schedule(0.06, first_window=40, last_window=1, growth=1.2, tolerance=1e-3, most=3000, in_sds=False)

#: By default there are as many restarts as keep a step within this many table entries, up to MOST_RESTARTS.
STEP_WORK, MOST_RESTARTS = 20_000, 7

#: The steps spent with zeros softened, to choose the states that q may use.
SOFT_STEPS = 120

NOTE = "On a discrete model, ADVI optimizes the mean-field objective, so it shares the bias of mean field."


class Climb(NamedTuple):
    """For each start: its flat marginals, and its ELBO at every step. `best` has the highest ELBO."""

    marginals: Floats
    histories: Floats
    best: int
    doubt: str | None


def on_discrete(
    problem: Discrete,
    *,
    full_rank: bool = False,
    restarts: int | None = None,
    max_iterations: int = SCHEDULE.most,
    tolerance: float = SCHEDULE.tolerance,
    seed: int | None = None,
) -> VariationalAnswer:
    """Converged means that no coordinate update would move a probability by more than `tolerance`."""
    graph = graph_of(problem)
    if full_rank:
        raise OptionError(
            '`full_rank` is for continuous models. To keep discrete variables joint, use "mean-field" with `groups`.'
        )
    most = whole("max_iterations", max_iterations, 1)
    schedule = SCHEDULE._replace(most=most, tolerance=number("tolerance", tolerance))
    rng, factors = np.random.default_rng(seed), graph.posterior.factors
    starts = _starts(factors, restarts, rng)
    if product.has_zeros(factors):
        graph.posterior.feasible_state(rng)  # finds impossible evidence before any time is spent
        soft = _climb(product.softened(factors), starts, schedule._replace(most=min(most, SOFT_STEPS)), rng)
        inside, guide = _clear_of_zeros(factors, soft.marginals, rng)
        climb = _climb(inside.factors, guide[None, inside.kept], schedule, rng)
        marginals = inside.expand(climb.marginals[0])
    else:
        climb = _climb(factors, starts, schedule, rng)
        marginals = climb.marginals[climb.best]
    return VariationalAnswer(
        Probabilities(graph.variables, graph.posterior.expand(marginals)),
        elbo=product.elbo(factors, marginals),
        doubt=climb.doubt,
        notes=(NOTE,),
        history=climb.histories[climb.best],
        histories=tuple(climb.histories),
        iterations=climb.histories.shape[1],
    )


def _starts(factors: Factors, restarts: int | None, rng: np.random.Generator) -> Floats:
    """[start, flat]: uniform marginals, then random ones."""
    if restarts is None:
        restarts = min(MOST_RESTARTS, STEP_WORK // (len(factors.log_tables) + 1))
    return np.array([product.start(factors, rng, each > 0) for each in range(1 + whole("restarts", restarts))])


def _climb(factors: Factors, starts: Floats, schedule: Schedule, rng: np.random.Generator) -> Climb:
    """One fit that carries all the starts side by side."""
    pieces, elbos = starts_of(np.tile(factors.sizes, len(starts))), []

    def marginals_at(amplitudes: Floats) -> Floats:
        return (amplitudes**2 / _sums(amplitudes**2, pieces)).reshape(starts.shape)

    def objective(amplitudes: Floats) -> tuple[float, Floats]:
        q, lengths = marginals_at(amplitudes), _sums(amplitudes**2, pieces)
        log_q = np.log(np.maximum(q, 1e-300))
        values, scores = map(np.array, zip(*(expected_log_weight(factors, each) for each in q), strict=True))
        elbos.append(values - (q * log_q).sum(axis=1))
        slopes = (scores - log_q).ravel()
        slopes -= _sums(q.ravel() * slopes, pieces)
        # q does not depend on the length of a variable's amplitudes, so a penalty holds that near 1.
        excess = lengths - 1
        value = elbos[-1].sum() - (excess[pieces[:-1]] ** 2).sum() / 4
        return SHARPNESS * value, SHARPNESS * amplitudes * (2 * slopes / lengths - excess)

    def gap(amplitudes: Floats) -> float:
        marginals = marginals_at(amplitudes)
        q = marginals[_highest(factors, marginals)]
        return float(np.abs(product.softmax(expected_log_weight(factors, q)[1], factors.state_starts) - q).max())

    with quiet():
        from bridge.engines.pymc.relaxation import INTERPRETED, POINT, relaxed_model

        model = relaxed_model(objective, starts.size)
    start = {POINT: np.sqrt(starts.ravel())}
    fit = pymc_fit(model, rng, schedule, start=start, start_sd=SHARPNESS**-0.5, gap=gap, mode=INTERPRETED)
    marginals = marginals_at(fit.mean)
    return Climb(marginals, np.array(elbos).T, _highest(factors, marginals), fit.doubt)


def _sums(values: Floats, starts: Ints) -> Floats:
    """In place of each value, the sum of its piece."""
    return np.repeat(np.add.reduceat(values, starts[:-1]), np.diff(starts))


def _highest(factors: Factors, marginals: Floats) -> int:
    return int(np.argmax([product.elbo(factors, q) for q in marginals]))


def _clear_of_zeros(factors: Factors, guides: Floats, rng: np.random.Generator) -> tuple[Posterior, Floats]:
    """A set of states for each variable such that no combination has weight zero, and marginals on those sets.

    ADVI's draws give every state some weight, so the ELBO is finite only within such sets. Each guide offers one:
    a feasible state near it, widened by one sweep over the pattern of zeros alone. The best offer is taken.
    """
    pattern = singletons(factors._replace(log_tables=log_of(factors.log_tables > -np.inf)))
    states = [product.feasible_state_near(factors, guide, rng) for guide in guides]
    allowed = np.array(
        [Ascent(pattern, product.point_mass(factors, state)).run(0.0, 1).marginals > 0 for state in states]
    )
    offers = np.array([q / _sums(q, factors.state_starts) for q in allowed * np.maximum(guides, 1e-4)])
    best = _highest(factors, offers)
    return condition(factors, log_of(allowed[best])), offers[best]
