"""ADVI on discrete variables: the mean-field objective, climbed by stochastic gradients in `pm.fit`.

ADVI needs continuous variables. Here they are the logits of a product distribution q, and their log density is
SHARPNESS times the ELBO of q, so the Gaussian that ADVI fits gathers around the best logits.
"""

from typing import NamedTuple

import numpy as np

from bridge.errors import OptionError
from bridge.graph.factor_graph import FactorGraph
from bridge.graph.posterior import Posterior, condition
from bridge.inference import product
from bridge.inference.approximate import VariationalAnswer
from bridge.inference.fitting import Schedule, pymc_fit
from bridge.inference.groups import singletons
from bridge.inference.marginals import Probabilities
from bridge.inference.mean_field import ascent_from, point_mass
from bridge.kernels.factors import Factors, Floats, log_of
from bridge.kernels.mean_field import expected_log_weight
from bridge.options import number, whole
from bridge.quiet import quiet

SHARPNESS = 1e5

#: The sd of a wide Gaussian prior on the logits. It fixes the constant that a softmax leaves free.
PRIOR_SD = 30.0

SCHEDULE = Schedule(rate=0.3, first_window=50, last_window=1, growth=1.3, tolerance=1e-3, most=5000, in_sds=False)

#: By default there are as many starts as keep a step within this many table entries, up to MOST_STARTS.
STEP_WORK, MOST_STARTS = 20_000, 6

NOTE = "On a discrete model, ADVI optimizes the mean-field objective, so it shares the bias of mean field."


class Climb(NamedTuple):
    """The flat marginals of the best start, and each start's ELBO at every step."""

    marginals: Floats
    history: Floats
    histories: tuple[Floats, ...]
    doubt: str | None


def on_graph(
    graph: FactorGraph,
    *,
    full_rank: bool = False,
    restarts: int | None = None,
    max_iterations: int = SCHEDULE.most,
    tolerance: float = SCHEDULE.tolerance,
    seed: int | None = None,
) -> VariationalAnswer:
    """Converged means that no coordinate update would move a probability by more than `tolerance`."""
    if full_rank:
        raise OptionError(
            '`full_rank` is for continuous models. To keep discrete variables joint, use "mean-field" with `groups`.'
        )
    schedule = SCHEDULE._replace(
        most=whole("max_iterations", max_iterations, 1), tolerance=number("tolerance", tolerance)
    )
    rng, factors = np.random.default_rng(seed), graph.posterior.factors
    affordable = min(MOST_STARTS - 1, STEP_WORK // (len(factors.log_tables) + 1))
    starts = rng.normal(
        0, 1, (1 + whole("restarts", affordable if restarts is None else restarts), factors.state_starts[-1])
    )
    starts[0] *= 0.01
    if product.has_zeros(factors):
        graph.posterior.feasible_state(rng)  # finds impossible evidence before any time is spent
        guides = _climb(product.softened(factors), starts, schedule._replace(most=min(schedule.most, 150)), rng)[0]
        inside, guide = _clear_of_zeros(factors, guides, rng)
        best = _best(inside.factors, log_of(np.maximum(guide, 1e-4))[None, inside.kept], schedule, rng)
        marginals = inside.expand(best.marginals)
    else:
        best = _best(factors, starts, schedule, rng)
        marginals = best.marginals
    return VariationalAnswer(
        Probabilities(graph.variables, graph.posterior.expand(marginals)),
        elbo=product.elbo(factors, marginals),
        doubt=best.doubt,
        notes=(NOTE,),
        form=graph,
        history=best.history,
        histories=best.histories,
        iterations=len(best.history),
    )


def _best(factors: Factors, starts: Floats, schedule: Schedule, rng: np.random.Generator) -> Climb:
    marginals, histories, doubt = _climb(factors, starts, schedule, rng)
    best = _highest(factors, marginals)
    return Climb(marginals[best], histories[best], tuple(histories), doubt)


def _highest(factors: Factors, marginals: Floats) -> int:
    return int(np.argmax([product.elbo(factors, q) for q in marginals]))


def _climb(
    factors: Factors, starts: Floats, schedule: Schedule, rng: np.random.Generator
) -> tuple[Floats, Floats, str | None]:
    """One fit that carries all `starts[start, flat]` side by side: marginals, ELBOs [start, step], and the doubt."""
    count, size = starts.shape
    sizes = np.tile(factors.sizes, count)
    pieces, elbos = np.append(0, np.cumsum(sizes)), []

    def objective(logits: Floats) -> tuple[float, Floats]:
        log_q = product.log_softmax(logits, pieces)
        q = np.exp(log_q)
        values, scores = zip(*(expected_log_weight(factors, each) for each in q.reshape(count, size)), strict=True)
        elbos.append(np.array(values) - (q * log_q).reshape(count, size).sum(axis=1))
        slopes = q * (np.concatenate(scores) - log_q)
        slopes -= q * np.repeat(np.add.reduceat(slopes, pieces[:-1]), sizes)
        pull = logits / PRIOR_SD**2
        return SHARPNESS * elbos[-1].sum() - (logits * pull).sum() / 2, SHARPNESS * slopes - pull

    def marginals_at(logits: Floats) -> Floats:
        return product.softmax(logits, pieces).reshape(count, size)

    def gap(logits: Floats) -> float:
        marginals = marginals_at(logits)
        q = marginals[_highest(factors, marginals)]
        return float(np.abs(product.softmax(expected_log_weight(factors, q)[1], factors.state_starts) - q).max())

    with quiet():
        from bridge.translate.pymc_relaxation import INTERPRETED, LOGITS, relaxed_model

        model = relaxed_model(objective, starts.size)
    fit = pymc_fit(model, rng, schedule, start={LOGITS: starts.ravel()}, start_sd=0.01, gap=gap, mode=INTERPRETED)
    return marginals_at(fit.mean), np.array(elbos).T, fit.doubt


def _clear_of_zeros(factors: Factors, guides: Floats, rng: np.random.Generator) -> tuple[Posterior, Floats]:
    """A set of states for each variable, such that no combination has weight zero, and the guide that led to it.

    Logits give every state some weight, so the ELBO is finite only within such sets. Each guide offers one: a
    feasible state near it, widened by one sweep over the pattern of zeros alone.
    """
    pattern = singletons(factors._replace(log_tables=np.where(factors.log_tables == -np.inf, -np.inf, 0.0)))
    states = [product.feasible_state_near(factors, guide, rng) for guide in guides]
    allowed = np.array([ascent_from(pattern, point_mass(factors, state), 1, 0.0).marginals > 0 for state in states])
    inside = np.array(
        [product.softmax(log_of(each), factors.state_starts) for each in allowed * np.maximum(guides, 1e-30)]
    )
    best = _highest(factors, inside)
    return condition(factors, log_of(allowed[best])), inside[best]
