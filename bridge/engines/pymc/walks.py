"""Metropolis, single-site and Gibbs samplers on continuous variables."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from bridge.answers.moments import Moments
from bridge.answers.resolution import shortfall
from bridge.answers.sampled import SampledAnswer
from bridge.answers.spread import RESOLUTION, Spread, spread_of
from bridge.answers.stopping import FIRST_DRAWS, Run, Sampler, budget
from bridge.answers.traces import as_trace
from bridge.core.arrays import Floats
from bridge.core.errors import OptionError, TooLarge, UnknownName
from bridge.core.names import Name
from bridge.core.options import takes
from bridge.engines.pymc.continuous_models import side_by_side
from bridge.engines.pymc.driver import CHAINS, in_rounds
from bridge.engines.pymc.metropolis import accept_or_reject, checked_proposal
from bridge.engines.pymc.settling import component_moves, gibbs_sweeps, settle, target_of
from bridge.engines.pymc.steps import MANY_CHAINS
from bridge.models.continuous import Continuous, Quadratic

#: From {variable: value} to the new values, and log q(new to old) - log q(old to new).
Proposal = Callable[[dict[Name, float], np.random.Generator], tuple[Mapping[Name, float], float]]

WARM_UP = 500

#: Roughly the operations that the interpreter spends on one call of the density.
CALL_WORK = 1e5

#: ArviZ diagnoses one variable at a time, and a trace holds them all.
MOST_VARIABLES = 2000

FLOAT = np.dtype(np.float64)


def metropolis(
    form: Continuous,
    *,
    seed: int | None = None,
    chains: int = MANY_CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    proposal: Proposal | None = None,
) -> SampledAnswer:
    """Variables that the proposal leaves out keep their values. The default is a Gaussian step of all of them."""
    refuse_large(form)
    if proposal is not None and not takes(proposal, "state", "rng"):
        raise OptionError(f"`proposal` must be a function of (state, rng), not {proposal!r}.")
    rng, target = np.random.default_rng(seed), target_of(form)
    settled = settle(form, chains, rng)
    steps = settled.steps / np.sqrt(len(form.free))
    offer = partial(_gaussian_step, steps) if proposal is None else partial(_by_name, form, proposal)
    advance = partial(accept_or_reject, lambda points: target(points)[:, None], offer)
    advice = 'Take more draws, change the proposal, or use method="nuts".'
    work = CALL_WORK + chains * form.work
    sampler = Sampler("metropolis", side_by_side(form, chains), settled.states, advance, work, WARM_UP, advice)
    return _run(form, sampler, rng, draws, max_draws)


def single_site(
    form: Continuous,
    *,
    seed: int | None = None,
    chains: int = MANY_CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
) -> SampledAnswer:
    """A Gaussian step of each variable in turn, its size tuned during the warm-up."""
    refuse_large(form, 200)  # every move evaluates the whole density
    rng, target = np.random.default_rng(seed), target_of(form)
    settled = settle(form, chains, rng)

    def advance(states: Any, count: int, rng: np.random.Generator) -> tuple[Any, float]:
        states, logs, visited, accepted = states.copy(), target(states), np.empty((chains, count, len(form.free))), 0.0
        for turn in range(count):
            accepted += component_moves(target, states, logs, settled.steps, rng).mean()
            visited[:, turn] = states
        return visited, accepted / count

    work, advice = len(form.free) * (CALL_WORK + chains * form.work), 'Take more draws, or use method="nuts".'
    sampler = Sampler("single-site", side_by_side(form, chains), settled.states, advance, work, 0, advice)
    return _run(form, sampler, rng, draws, max_draws)


def gibbs(
    form: Quadratic,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
) -> SampledAnswer:
    """Each variable in turn is drawn from its Gaussian conditional."""
    refuse_large(form)
    rng, advice = np.random.default_rng(seed), 'Take more draws, or use method="nuts".'
    starts = settle(form, chains, rng).states
    sampler = Sampler("gibbs", side_by_side(form, chains), starts, partial(gibbs_sweeps, form), form.work, 0, advice)
    return _run(form, sampler, rng, draws, max_draws)


def refuse_large(form: Continuous, most: int = MOST_VARIABLES) -> None:
    if len(form.free) > most:
        instead = 'method="exact"' if isinstance(form, Quadratic) else 'method="nuts"'
        raise TooLarge(
            f"This method handles up to {most:,} unobserved variables, not {len(form.free):,}. Try {instead}."
        )


def until_resolved(
    form: Continuous, extend: Callable[[int], Floats], first: int, most: int, advice: str, accepted: Callable[[], float]
) -> SampledAnswer:
    """Extend the chains, [variable, chain, count] at a time, until means and sds are sharp enough to be judged."""

    def assess(so_far: Floats) -> tuple[float, Spread]:
        spread = spread_of(form.free_names, so_far)
        return shortfall(spread.half_width / (0.95 * RESOLUTION), spread.diagnostics), spread

    kept, spread = in_rounds(extend, assess, first, most)
    ran_out = first < most and spread.half_width > RESOLUTION
    note = f"The budget (`max_draws`) of {most:,} draws a chain ran out before ±{RESOLUTION} sd was reached."
    return SampledAnswer(
        Moments.of(form, spread.means, spread.sds, spread.standard_errors),
        trace=as_trace(dict(zip(form.free_names, kept, strict=True))),
        doubt=spread.doubt(advice),
        notes=(note,) if ran_out else (),
        chains=kept.shape[1],
        draws=kept.shape[2],
        ess=float(spread.diagnostics.ess.min()),
        r_hat=float(spread.diagnostics.r_hat.max()),
        acceptance_rate=accepted(),
    )


def _run(
    form: Continuous, sampler: Sampler, rng: np.random.Generator, draws: int | None, max_draws: int | None
) -> SampledAnswer:
    run, most = Run(sampler, FLOAT, rng), budget(sampler, FLOAT, draws or max_draws)
    return until_resolved(
        form, run.extend, draws or FIRST_DRAWS, most, sampler.advice, lambda: run.accepted / run.moves
    )


def _gaussian_step(steps: Floats, states: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    return states + steps * rng.standard_normal(states.shape), np.zeros(len(states))


def _by_name(form: Continuous, proposal: Proposal, states: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The user's proposal for each chain. What it says of observed variables is ignored."""
    offered, log_ratios = form.filled(states), np.empty(len(states))
    for chain, values in enumerate(offered):
        new, log_ratios[chain] = checked_proposal(proposal(dict(zip(form.names, values.tolist(), strict=True)), rng))
        for name, value in new.items():
            if not isinstance(value, Real):
                raise OptionError(f"The proposal must give {name!r} one number, not {value!r}.")
            try:
                values[form.names.position(name)] = value
            except UnknownName as error:
                raise OptionError(f"The proposal returned a variable that the model lacks. {error}") from None
    return offered[:, form.free], log_ratios
