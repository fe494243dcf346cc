"""PyMC's stock compound step on a mixed model as it was written. It shares no sum with the built-in engine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bridge.answers.convergence import RESOLUTION, SD_RESOLUTION, advice_for
from bridge.answers.events import Events, frequencies_of
from bridge.answers.marginals import Probabilities
from bridge.answers.mixed import with_computed
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import draws_in
from bridge.core.arrays import Floats
from bridge.core.clock import Clock
from bridge.core.errors import NoFeasibleState
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import listing
from bridge.core.options import number
from bridge.core.quiet import using_pytensor
from bridge.densities.joint import Joint, is_discrete
from bridge.engines.pymc.driver import Rounds, Start, pymc_sample
from bridge.engines.stopping import CHAINS, Chains, Stretch, sample_until_resolved
from bridge.models.mixed import MixedProblem

with using_pytensor():
    from pymc.initial_point import make_initial_point_fn
    from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
    from pymc.step_methods.compound import CompoundStep, flatten_steps

    from bridge.densities.numpy_graphs import work_of

#: The draws of a chain: at most in its warm-up, in the first round, and by default at least and at most.
TUNE, FIRST, LEAST, MOST = 500, 2000, 100, 10_000

#: About the seconds of a draw's step of NUTS, of one move of a discrete element, and of one operation in a move.
NUTS_SECONDS, MOVE_SECONDS, WORK_SECONDS = 8e-4, 2e-5, 5e-9

#: Without a time limit, a run is planned to take at most about this many seconds.
SECONDS = 60.0

#: Elements with at most this many states start at random ones. PyMC's Metropolis step is slow to cross more.
MOST_SCATTERED = 10

#: How many starting points are tried for each chain.
TRIES = 20


def single_site(
    problem: MixedProblem,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    resolution: float = SD_RESOLUTION,
) -> SampledAnswer:
    """The steps that `pm.sample` picks: Gibbs or Metropolis moves of each discrete element, and NUTS on the rest."""
    joint, model, rng = problem.joint, problem.joint.model, np.random.default_rng(seed)
    resolution, advice = number("resolution", resolution, 1e-4), _advice(joint)
    with using_pytensor():
        move = MOVE_SECONDS + WORK_SECONDS * work_of(list(joint.log_densities.values()))
        seconds = chains * (NUTS_SECONDS + (len(joint.elements) + 10) * move)
        budget = int(np.clip(0.6 * limits.time_allowed(SECONDS) / seconds, LEAST, MOST))
        tune = min(TUNE, max((draws or max_draws or budget) // 3, LEAST))
        if not (draws or max_draws):
            limits.require_time(2 * LEAST * seconds, "PyMC's steps would need", f"Raise `time_limit`, or {advice}.")
        starts = [_start(joint, tried) for tried in _candidates(problem, chains, rng)]
        steps = instantiate_steppers(model, *assign_step_methods(model))
    # The discrete variables move first, so that they follow the continuous ones' starting values.
    steps = sorted(steps if isinstance(steps, list) else [steps], key=lambda step: not is_discrete(step.vars[0]))
    kept = [block.name for block in problem.continuous.maps.computed_blocks + joint.computed]
    pymc_sample(model, steps, starts[:1], 1, rng, recorded=kept)  # compiles the steps, outside the time limit
    clock = Clock(limits.time)
    rounds = Rounds(model, steps, starts, rng, name="single-site", tune=tune, retune=tune, recorded=kept, clock=clock)

    def advance(count: int) -> Stretch:
        for step in flatten_steps(CompoundStep(steps)):  # PyMC restarts the tuning of the compound step alone
            step.tune = True
        trace = rounds.sample(count)
        statistics, (x, _) = trace["sample_stats"], problem.draws_in(draws_in(trace))
        accepted = statistics["accepted" if "accepted" in statistics else "acceptance_rate"]
        return Stretch(np.moveaxis(x, 2, 0), float(accepted.mean()), trace)

    wanted = FIRST * max(SD_RESOLUTION / resolution, 0.5)
    first = budget if budget < 1.5 * wanted else int(wanted)  # a second round would have to tune again
    run = Chains(
        "single-site",
        chains,
        advance,
        budget,
        advice,
        first=first,
        keeps_posterior=True,
        clock=clock,
        resolution=resolution,
    )
    return _with_frequencies(problem, sample_until_resolved(problem.continuous, run, draws, max_draws, limits))


def _advice(joint: Joint) -> str:
    if joint.unbounded:
        return f'give {listing(joint.unbounded)} an upper limit with pymc.Truncated, and then use method="nuts"'
    return 'use method="nuts", if the discrete variables can be summed out'


def _with_frequencies(problem: MixedProblem, answer: SampledAnswer) -> SampledAnswer:
    """The answer on the continuous variables, with the discrete ones and their diagnostics added."""
    x, z = problem.draws_in(draws_in(answer.trace))
    elements = problem.elements(z)
    variables, flat = elements.variables, slice(elements.variables.starts[-1])
    seen = frequencies_of(Events(elements), elements.positions(z))
    moments = with_computed(problem, answer.marginals, x, z)
    advice = advice_for(answer.draws, seen.half_width / RESOLUTION, seen.diagnostics, _advice(problem.joint))
    return replace(
        answer,
        marginals=Probabilities(variables, seen.values[flat], seen.diagnostics.mcse[flat], moments),
        doubt=answer.doubt or seen.doubt(advice),
        ess=min(answer.ess, float(seen.diagnostics.ess.min())),
        r_hat=max(answer.r_hat, float(seen.diagnostics.r_hat.max())),
    )


def _candidates(problem: MixedProblem, chains: int, rng: np.random.Generator) -> list[Iterator[Start]]:
    """For each chain, points to try in turn: PyMC's own start, jittered, with various values of the discrete elements.

    Those are random, PyMC's own, the highest, the lowest, and at last draws from the prior.
    """
    joint, model = problem.joint, problem.joint.model
    own = joint.origin[joint.offset :]
    numbers = {model[block.name] for block in joint.continuous}
    jittered = make_initial_point_fn(model=model, jitter_rvs=numbers, return_transformed=False)
    finite = np.isfinite(joint.sizes) & [element not in problem.known for element in joint.elements]
    few = finite & (joint.sizes <= MOST_SCATTERED)

    def with_values(point: Start, z: Floats) -> Start:
        return {**point, **{name: z[joint.spans[name]].reshape(shape).astype(int) for name, shape, _ in joint.discrete}}

    def tried() -> Iterator[Start]:
        scattered = np.where(few, joint.low + rng.integers(np.where(few, joint.sizes, 1).astype(int)), own)
        for z in (scattered, own, np.where(finite, joint.high, own), np.where(finite, joint.low, own)):
            for _ in range(3):
                yield with_values(jittered(int(rng.integers(2**31))), z)
            yield with_values(joint.start, z)
        prior = make_initial_point_fn(
            model=model, overrides=dict.fromkeys(model.free_RVs, "prior"), return_transformed=False
        )
        for _ in range(TRIES):
            with suppress(NotImplementedError):  # a flat prior has no draws
                yield prior(int(rng.integers(2**31)))

    return [tried() for _ in range(chains)]


def _start(joint: Joint, tried: Iterator[Start]) -> Start:
    """A chain that starts where the density is zero may never move."""
    for point in tried:
        if joint.log_density(np.concatenate([point[name] for name in joint.symbols], axis=None)[None])[0] > -np.inf:
            return point
    raise NoFeasibleState(
        "No starting point of positive density was found. Check the data, or give the variables an `initval`."
    )
