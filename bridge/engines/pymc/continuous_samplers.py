"""PyMC's samplers on continuous variables. Their draws are what `pm.sample` returns."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import SD_RESOLUTION
from bridge.answers.sampled import SampledAnswer
from bridge.answers.trouble import missed_mode
from bridge.core.arrays import Floats
from bridge.core.clock import Clock
from bridge.core.errors import NotApplicable, OptionError, UnknownName
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number
from bridge.core.quiet import using_pytensor
from bridge.densities.mode_search import Mode, modes_of, starts_near
from bridge.engines.pymc.continuous_models import density_model, free_draws, needing_gradient, start_at
from bridge.engines.pymc.driver import Rounds, Step
from bridge.engines.pymc.metropolis_step import MetropolisHastings, Proposal, checked_proposal
from bridge.engines.stopping import CHAINS, Chains, Stretch, sample_until_resolved
from bridge.models.continuous import Continuous
from bridge.models.pymc_model import PyMCProblem

with using_pytensor():
    import pymc as pm
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt, QuadPotentialFullAdapt

#: The draws of a chain's warm-up, and of a random walk's first round: usually, and at least.
NUTS_TUNE, WALK_TUNE, WALK_FIRST, WALK_LEAST = 400, 500, 3000, 1500

#: By default a chain of NUTS takes at first, at least and at most this many draws, and at most this many gradients.
NUTS_FIRST, NUTS_LEAST, NUTS_MOST, MOST_GRADIENTS = 2000, 500, 15_000, 150_000

#: By default a random walk's chain costs at most this many moves. Each draw costs DRAW_COST more than its moves.
MOST_MOVES, DRAW_COST = 400_000, 8

#: About the seconds of one move, and the draws that single-site needs in all where the variables are independent.
MOVE_SECONDS, SITE_DRAWS = 2.5e-5, 26_000

#: The operations in a log density that take as long as the rest of a step.
STEP_WORK = 2e4

#: Up to this many variables, NUTS learns their correlations as well as their scales.
MOST_DENSE = 20

#: Every move of single-site evaluates the whole density, so it takes at most this many variables.
MOST_SITES = 200

#: On a normal density, in its sds: the best sd of a normal step, and the best reach of a uniform one.
BEST_STEP, BEST_REACH = 2.4, 3.8


def nuts(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    target_accept: float = 0.9,
    resolution: float = SD_RESOLUTION,
) -> SampledAnswer:
    """PyMC's No-U-Turn sampler. A higher `target_accept` takes smaller steps, which diverge less.

    It stops once the run is healthy and resolves each mean and sd to `resolution` sds.
    """
    target_accept = number("target_accept", target_accept, 0.01, 0.999)
    run = _Run(problem.within_limit(), "nuts", chains, seed, limits, resolution)
    best, size = run.modes[0], len(problem.origin)
    with using_pytensor(), needing_gradient():
        if 1 < size <= MOST_DENSE:
            covariance = best.root @ best.root.T if best.root.ndim == 2 else np.diag(best.root**2)
            metric = QuadPotentialFullAdapt(size, best.point, covariance, 10, update_window=10)
        else:
            metric = QuadPotentialDiagAdapt(size, best.point, best.sds**2, 10)
        compiled = {"logp_dlogp_func": run.maps.logp_and_gradient} if run.maps else {}
        step = pm.NUTS(
            run.model.value_vars,
            model=run.model,
            potential=metric,
            target_accept=target_accept,
            max_treedepth=8,
            **compiled,
        )
    # Among many variables, a short round leaves some R-hat too high by chance, and another round must tune again.
    first, budget = run.scaled(NUTS_FIRST, NUTS_LEAST * (2 if size > MOST_DENSE else 1)), NUTS_MOST
    if draws is None and max_draws is None:
        timer = Clock()
        trial = run.rounds(step, NUTS_TUNE // 2, chains=1).sample(50)
        cost = float(trial["sample_stats"]["n_steps"].mean()) * (1 + problem.work / (5 * STEP_WORK))
        budget = min(max(int(MOST_GRADIENTS / cost), NUTS_LEAST), NUTS_MOST)
        each = chains * timer.spent / (NUTS_TUNE // 2 + 50)  # the seconds of one draw of every chain
        run.clock.require(each * (NUTS_TUNE + NUTS_LEAST) / 2, "nuts")
        first = int(min(first, max(run.clock.left / each - NUTS_TUNE, NUTS_LEAST / 2)))
    return run.answer(step, _Schedule(NUTS_TUNE, first, budget, "change variables"), draws, max_draws, limits)


def single_site(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    resolution: float = SD_RESOLUTION,
) -> SampledAnswer:
    """PyMC's Metropolis step, which moves one element at a time and tunes the size of each move.

    It refuses a run that is expected to pass `time_limit`.
    """
    run = _Run(problem.within_limit(MOST_SITES), "single-site", chains, seed, limits, resolution)
    best = run.modes[0]
    slowness = 2 * float(((best.sds / best.widths) ** 2).max()) - 1  # correlations leave each move little room
    if_independent = run.scaled(SITE_DRAWS, 2 * chains * WALK_LEAST)
    needed = chains * (draws or min(if_independent * slowness / chains, max_draws or math.inf))
    seconds = needed * _draw_cost(problem, len(best.point)) * MOVE_SECONDS
    run.clock.require(seconds, "PyMC's Metropolis step", 'Raise `time_limit`, or use method="nuts".')
    with using_pytensor():
        step = pm.Metropolis(
            run.model.value_vars,
            S=BEST_REACH * best.widths,
            proposal_dist=pm.UniformProposal,
            tune_interval=50,
            blocked=True,
            model=run.model,
        )
    budget = _walk_budget(problem, len(best.point))
    return run.answer(
        step,
        _Schedule(WALK_TUNE, run.scaled(WALK_FIRST, WALK_LEAST), budget, 'use method="nuts"'),
        draws,
        max_draws,
        limits,
    )


def metropolis(
    problem: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    proposal: Proposal | None = None,
) -> SampledAnswer:
    """Variables that the proposal leaves out keep their values. The default is a Gaussian step of all of them."""
    checked = None if proposal is None else checked_proposal(proposal)
    if checked and problem.coupled:
        raise NotApplicable(
            f"A proposal moves variables within fixed bounds, and {problem.coupled[0]!r} has other constraints. "
            "Leave `proposal` out."
        )
    run = _Run(problem.within_limit(), "metropolis", chains, seed, limits)
    offer = partial(_by_name, problem, checked) if checked else partial(_gaussian_step, run.modes[0])
    with using_pytensor():
        step = MetropolisHastings(run.model.value_vars, offer=offer, model=run.model)
    schedule = _Schedule(WALK_TUNE, WALK_FIRST, _walk_budget(problem, 1), 'use another proposal or method="nuts"')
    return run.answer(step, schedule, draws, max_draws, limits)


class _Schedule(NamedTuple):
    """The draws of a chain: in its warm-up, in the first round, and by default at most."""

    tune: int
    first: int
    budget: int
    advice: str


class _Run:
    """A problem's PyMC model, its modes, and a start near one of them for each chain."""

    def __init__(
        self,
        problem: Continuous,
        name: str,
        chains: int,
        seed: int | None,
        limits: Limits,
        resolution: float = SD_RESOLUTION,
    ) -> None:
        self.problem, self.name, self.rng = problem, name, np.random.default_rng(seed)
        self.clock, self.resolution = Clock(limits.time), number("resolution", resolution, 1e-4)
        self.clock.require(0, name)
        self.model, self.modes = density_model(problem, named=False), modes_of(problem, self.clock.limit / 4)
        self.starts = [start_at(problem, self.model, y) for y in starts_near(problem, self.modes, chains, self.rng)]
        self.maps = problem.maps if isinstance(problem, PyMCProblem) else None
        self.draws: list[Floats] = []

    def scaled(self, draws: int, least: int) -> int:
        """What `draws` at the usual resolution come to at this run's."""
        return max(int(draws * (SD_RESOLUTION / self.resolution) ** 2), least)

    def rounds(self, step: Step, tune: int, chains: int | None = None) -> Rounds:
        """`pm.sample` forgets its tuning, so each round tunes again."""
        starts = self.starts[:chains]
        kept = [block.name for block in self.maps.computed_blocks] if self.maps else None
        return Rounds(
            self.model, step, starts, self.rng, name=self.name, tune=tune, retune=tune, recorded=kept, clock=self.clock
        )

    def answer(
        self, step: Step, schedule: _Schedule, draws: int | None, max_draws: int | None, limits: Limits
    ) -> SampledAnswer:
        chains = Chains(
            self.name,
            len(self.starts),
            partial(self._advance, self.rounds(step, schedule.tune)),
            schedule.budget,
            schedule.advice,
            first=schedule.first,
            keeps_posterior=self.maps is not None,
            gives_up=len(self.modes) > 1,
            clock=self.clock,
            resolution=self.resolution,
        )
        answer = sample_until_resolved(self.problem, chains, draws, max_draws, limits)
        missed = None if answer.doubt else missed_mode(self.problem, np.concatenate(self.draws, axis=2), answer.r_hat)
        return replace(answer, doubt=missed.text) if missed else answer

    def _advance(self, rounds: Rounds, count: int) -> Stretch:
        trace = rounds.sample(count)
        points, statistics = free_draws(self.problem, self.model, trace), trace["sample_stats"]
        self.draws.append(points)
        accepted = statistics["accepted" if "accepted" in statistics else "acceptance_rate"]
        return Stretch(points, float(accepted.mean()), trace)


def _draw_cost(problem: Continuous, moves: int) -> float:
    """The cost of a random walk's draw that takes this many moves, counted in moves on a small density."""
    return DRAW_COST + moves * (1 + problem.work / STEP_WORK)


def _walk_budget(problem: Continuous, moves: int) -> int:
    return max(int(MOST_MOVES / _draw_cost(problem, moves)), 200)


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
