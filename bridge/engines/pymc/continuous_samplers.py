"""PyMC's samplers on continuous variables. Their draws are what `pm.sample` returns."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from bridge.answers.sampled import SampledAnswer
from bridge.answers.stopping import CHAINS, Chains, Stretch, sample_until_resolved
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError, UnknownName
from bridge.core.options import number
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.continuous_models import density_model, free_draws, needing_gradient, start_at
from bridge.engines.pymc.driver import Rounds, Step
from bridge.engines.pymc.mode_search import Mode, find_modes, nearest_modes, separate_modes, starts_near
from bridge.engines.pymc.steps import MetropolisHastings, Proposal, checked_proposal
from bridge.models.continuous import Continuous
from bridge.models.pymc_model import PyMCProblem

with using_pytensor():
    import pymc as pm
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt, QuadPotentialFullAdapt

#: The draws of a chain's warm-up. `pm.sample` forgets its tuning, so each round tunes again.
NUTS_TUNE, WALK_TUNE = 400, 600

#: By default a chain of NUTS takes at first, at least and at most this many draws, and at most this many gradients.
NUTS_FIRST, NUTS_LEAST, NUTS_MOST, MOST_GRADIENTS = 2000, 500, 15_000, 150_000

#: By default a random walk's chain evaluates a small density at most this often. A draw costs DRAW_COST more.
MOST_EVALUATIONS, DRAW_COST = 250_000, 5

#: The operations in a log density that take as long as the rest of a step.
STEP_WORK = 2e4

#: Up to this many variables, NUTS learns their correlations as well as their scales.
MOST_DENSE = 20

#: Every move of single-site evaluates the whole density, so it takes at most this many variables.
MOST_SITES = 200

#: The best step of a random walk on a normal density, in sds (Roberts, Gelman and Gilks, 1997).
BEST_STEP = 2.38


def nuts(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    target_accept: float = 0.9,
) -> SampledAnswer:
    """PyMC's No-U-Turn sampler. A higher `target_accept` takes smaller steps, which diverge less."""
    target_accept = number("target_accept", target_accept, 0.01, 0.999)
    run = _Run(problem.within_limit(), "nuts", chains, seed)
    best, size = run.modes[0], len(problem.origin)
    with using_pytensor(), needing_gradient():
        if 1 < size <= MOST_DENSE:
            covariance = best.root @ best.root.T if best.root.ndim == 2 else np.diag(best.root**2)
            metric = QuadPotentialFullAdapt(size, best.point, covariance, 10, update_window=10)
        else:
            metric = QuadPotentialDiagAdapt(size, best.point, best.sds**2, 10)
        compiled = {"logp_dlogp_func": problem.maps.logp_and_gradient} if isinstance(problem, PyMCProblem) else {}
        step = pm.NUTS(
            run.model.value_vars,
            model=run.model,
            potential=metric,
            target_accept=target_accept,
            max_treedepth=8,
            **compiled,
        )
    budget = NUTS_MOST
    if draws is None and max_draws is None:
        trial = Rounds(run.model, step, run.starts[:1], run.rng, name="nuts", tune=NUTS_TUNE // 2).sample(50)
        cost = float(trial["sample_stats"]["n_steps"].mean()) * (1 + problem.work / (5 * STEP_WORK))
        budget = min(max(int(MOST_GRADIENTS / cost), NUTS_LEAST), NUTS_MOST)
    advice = "change variables"
    return run.answer(step, NUTS_TUNE, "acceptance_rate", NUTS_FIRST, budget, advice, draws, max_draws)


def single_site(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
) -> SampledAnswer:
    """PyMC's Metropolis step, which moves one element at a time and tunes the size of each move."""
    run = _Run(problem.within_limit(MOST_SITES), "single-site", chains, seed)
    steps = BEST_STEP * run.modes[0].widths
    with using_pytensor():
        step = pm.Metropolis(run.model.value_vars, S=steps, tune_interval=50, blocked=True, model=run.model)
    budget = _walk_budget(problem, len(steps))
    return run.answer(step, WALK_TUNE, "accepted", min(4000, budget), budget, 'use method="nuts"', draws, max_draws)


def metropolis(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    proposal: Proposal | None = None,
) -> SampledAnswer:
    """Variables that the proposal leaves out keep their values. The default is a Gaussian step of all of them."""
    checked = None if proposal is None else checked_proposal(proposal)
    if checked and problem.coupled:
        raise NotApplicable(
            f"A proposal moves variables within fixed bounds, and {problem.coupled[0]!r} has other constraints. "
            "Leave `proposal` out."
        )
    run = _Run(problem.within_limit(), "metropolis", chains, seed)
    offer = partial(_by_name, problem, checked) if checked else partial(_gaussian_step, run.modes[0])
    with using_pytensor():
        step = MetropolisHastings(run.model.value_vars, offer=offer, model=run.model)
    advice = 'change the proposal, or use method="nuts"'
    return run.answer(step, WALK_TUNE, "accepted", 4000, _walk_budget(problem, 1), advice, draws, max_draws)


class _Run:
    """A problem's PyMC model, its modes, and a start near one of them for each chain."""

    def __init__(self, problem: Continuous, name: str, chains: int, seed: int | None) -> None:
        self.problem, self.name, self.rng = problem, name, np.random.default_rng(seed)
        self.model, self.modes = density_model(problem, named=False), find_modes(problem, self.rng)
        self.starts = [start_at(problem, self.model, y) for y in starts_near(problem, self.modes, chains, self.rng)]

    def answer(
        self,
        step: Step,
        tune: int,
        acceptance: str,
        first: int,
        budget: int,
        advice: str,
        draws: int | None,
        max_draws: int | None,
    ) -> SampledAnswer:
        """`acceptance` names the step's statistic for the share of moves accepted."""
        rounds = Rounds(self.model, step, self.starts, self.rng, name=self.name, tune=tune, retune=tune)
        visits = np.zeros((len(self.starts), len(self.modes)), dtype=np.int64)

        def advance(count: int) -> Stretch:
            trace = rounds.sample(count)
            points = free_draws(self.problem, self.model, trace)
            for chain, seen in enumerate(visits if len(self.modes) > 1 else ()):
                nearest = nearest_modes(self.modes, self.problem.to_unconstrained(points[:, chain].T))
                seen += np.bincount(nearest, minlength=len(seen))
            return Stretch(points, float(trace["sample_stats"][acceptance].mean()), trace)

        own = isinstance(self.problem, PyMCProblem)
        chains = Chains(self.name, len(self.starts), advance, budget, advice, first=first, keeps_posterior=own)
        answer = sample_until_resolved(self.problem, chains, draws, max_draws)
        unvisited = visits == 0
        missed = unvisited.all(axis=0) | (unvisited.any(axis=0) & (answer.r_hat > 1.1))
        if len(self.modes) == 1 or not missed.any():
            return answer
        other = self.modes[missed[1:].argmax() + 1]
        return replace(
            answer,
            doubt=f"{separate_modes(self.problem, self.modes[0].point, other.point)} The chains do not move between "
            "them, so the draws do not give their weights. Bound the variables to one mode, or use "
            'method="metropolis" with a proposal that leaps between them.',
        )


def _walk_budget(problem: Continuous, moves: int) -> int:
    """The most draws a chain, if each draw takes this many moves."""
    return max(int(MOST_EVALUATIONS / (DRAW_COST + moves * (1 + problem.work / STEP_WORK))), 200)


def _gaussian_step(mode: Mode, y: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    return y + mode.offsets(rng.standard_normal(len(y))) * (BEST_STEP / math.sqrt(len(y))), 0.0


def _by_name(problem: Continuous, proposal: Proposal, y: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """The user's proposal, which works on the user's scale. What it says of observed variables is ignored."""
    x, old_log_slope = problem.bounds.bounded(y)
    values = problem.filled(x)
    new, log_ratio = proposal(dict(zip(problem.names, values.tolist(), strict=True)), rng)
    for name, value in new.items():
        if not isinstance(value, Real):
            raise OptionError(f"The proposal must give {name!r} one number, not {value!r}.")
        try:
            values[problem.names.position(name)] = value
        except UnknownName as error:
            raise OptionError(f"The proposal returned a variable that the model lacks. {error}") from None
    if not problem.bounds.contain(values[problem.free]):
        return y, -math.inf
    offered = problem.bounds.unbounded(values[problem.free])
    # PyMC's density is that of y, so the ratio of the proposal's densities is moved to that scale too.
    return offered, log_ratio + float(old_log_slope - problem.bounds.bounded(offered)[1])
