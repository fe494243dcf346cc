"""`single-site` and `metropolis` on discrete models: PyMC steps, run by `pm.sample`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bridge.answers.sampled import SampledAnswer
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError, TooLarge, UnknownName
from bridge.core.limits import ALWAYS_AFFORDABLE, DEFAULT_LIMITS, Limits, in_seconds
from bridge.core.quiet import using_pytensor
from bridge.core.variables import Variables
from bridge.engines.pymc.driver import NUMPY, Rounds, Step
from bridge.engines.pymc.metropolis_step import MetropolisHastings, Proposal, checked_proposal
from bridge.engines.pymc.translation import STATE, Starts, discrete_model
from bridge.engines.stopping import CHAINS, TRACE_BYTES, Chains, Stretch, sample_until_resolved
from bridge.models.spec import Discrete

with using_pytensor():
    import pymc as pm
    from pytensor.compile import Mode

#: The chance that PyMC offers a binary variable a flip in a sweep. At 1, fair coins would flip in lockstep.
FLIP_CHANCE = 0.8

#: Time is counted, not measured, so that a seed gives the same run on any machine. These are the seconds of one
#: evaluation of the log density, of each table in it, and of the rest of a draw.
EVALUATION_TIME, TABLE_TIME, DRAW_TIME = 1.5e-5, 1.5e-8, 4e-5

#: The draws of all chains together. Chains that move a variable or two at a time seldom resolve a model in fewer
#: than the first number, and by default they stop at the second.
FEWEST_DRAWS, MOST_DRAWS = 120_000, 2_000_000

#: From this many evaluations in a run, compiling the log density saves more time than it takes.
WORTH_COMPILING = 400_000

#: The copies of a trace that `pm.sample` holds at its peak.
COPIES = 3

#: The draws of each chain that are discarded.
WARM_UP = 200


def single_site(
    problem: Discrete,
    *,
    starts: Starts,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> SampledAnswer:
    """Offer each variable in turn one of its other states, and accept with probability min(1, p(x') / p(x))."""
    binary, wider = scan_of(problem)
    offers, sizes = FLIP_CHANCE * len(binary) + len(wider), problem.variables.sizes.tolist()
    work = offers + 0.5 * len(wider)  # choosing among several states takes half as long as an evaluation
    budget = _budget(problem, "single-site", work, chains, draws or max_draws, limits)

    def stock_steps(model: pm.Model, compile_kwargs: dict[str, object]) -> Step:
        # A stock step scans the whole vector. Each is given its share, and observed variables go to neither.
        options = {"order": list(range(len(sizes))), "model": model, "compile_kwargs": compile_kwargs}
        steps = []
        if binary or not wider:
            steps.append(pm.BinaryGibbsMetropolis(model.value_vars, transit_p=FLIP_CHANCE, **options))
            steps[-1].order = binary
        if wider:
            steps.append(pm.CategoricalGibbsMetropolis(model.value_vars, **options))
            steps[-1].dimcats = [(v, sizes[v]) for v in wider]
        return steps

    run = _Run(problem, "single-site", stock_steps, offers, starts, chains, seed, limits)

    def advance(count: int) -> Stretch:
        states, trace = run.sample(count)
        # The stock steps keep no statistics. A variable gets one offer a sweep, so each change is an acceptance.
        changes, expected = np.count_nonzero(np.diff(states)), offers * chains * (count - 1)
        return Stretch(states, min(changes / expected, 1.0) if expected else 1.0, trace)

    advice = 'use method="gibbs", which can move variables together'
    sampler = Chains("single-site", chains, advance, budget, advice, gives_up=True)
    return sample_until_resolved(problem, sampler, draws, max_draws, limits)


def scan_of(problem: Discrete) -> tuple[list[int], list[int]]:
    """The order of a `single-site` sweep: the unobserved variables with two states, and then those with more."""
    sizes, free = problem.variables.sizes, free_variables(problem)
    return [v for v in free if sizes[v] == 2], [v for v in free if sizes[v] > 2]


def free_variables(problem: Discrete) -> list[int]:
    return [v for v, size in enumerate(problem.variables.sizes) if size > 1 and v not in problem.observed]


def metropolis(
    problem: Discrete,
    *,
    starts: Starts,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    proposal: Proposal | None = None,
) -> SampledAnswer:
    """Accept x' with probability min(1, p(x') q(x' to x) / (p(x) q(x to x'))).

    Variables that the proposal leaves out keep their states. The default redraws about two variables uniformly.
    """
    if proposal is None:
        offer = partial(_redraw, problem.variables.sizes, redraw_chances(problem))
    else:
        offer = partial(_by_name, problem.variables, checked_proposal(proposal))
    budget = _budget(problem, "metropolis", 1, chains, draws or max_draws, limits)

    def step(model: pm.Model, compile_kwargs: dict[str, object]) -> Step:
        return MetropolisHastings(model.value_vars, offer=offer, model=model, compile_kwargs=compile_kwargs)

    run = _Run(problem, "metropolis", step, 1, starts, chains, seed, limits)

    def advance(count: int) -> Stretch:
        states, trace = run.sample(count)
        return Stretch(states, float(trace["sample_stats"]["accepted"].mean()), trace)

    sampler = Chains("metropolis", chains, advance, budget, "change the proposal", gives_up=True)
    return sample_until_resolved(problem, sampler, draws, max_draws, limits)


def redraw_chances(problem: Discrete) -> Floats:
    """For each variable, the chance that the default proposal of `metropolis` redraws it."""
    free, chances = free_variables(problem), np.zeros(len(problem.variables))
    chances[free] = 2 / max(len(free), 2)
    return chances


def _redraw(sizes: Ints, chances: Floats, state: Ints, rng: np.random.Generator) -> tuple[Ints, float]:
    chosen, fresh = rng.random((2, len(state)))
    return np.where(chosen < chances, (fresh * sizes).astype(np.int64), state), 0.0


def _by_name(variables: Variables, proposal: Proposal, state: Ints, rng: np.random.Generator) -> tuple[Ints, float]:
    """The user's proposal, which deals in names."""
    old, offered = variables.named(state), state.copy()
    new, log_ratio = proposal(dict(old), rng)
    try:
        for name in [name for name in new if name not in old or new[name] is not old[name]]:
            v = variables.names.position(name)
            offered[v] = variables.state_position(v, new[name])
    except UnknownName as error:
        raise OptionError(f"The proposal returned a state that the model lacks. {error}") from None
    return offered, log_ratio


def _budget(
    problem: Discrete,
    name: str,
    evaluations: float,
    chains: int,
    asked: int | None,
    limits: Limits,
) -> int:
    """The most draws a chain by default, where a draw evaluates the log density that many times."""
    seconds = DRAW_TIME + evaluations * (EVALUATION_TIME + TABLE_TIME * (len(problem.scopes) + len(problem.variables)))
    allowed = limits.time_allowed()
    if asked is None and FEWEST_DRAWS * seconds > allowed:
        raise TooLarge(
            f"PyMC evaluates the whole model for each move, so {name} would need about "
            f"{in_seconds(FEWEST_DRAWS * seconds)} for {len(free_variables(problem)):,} unobserved variables; the "
            f'limit is {in_seconds(allowed)}. Try method="gibbs", raise `time_limit`, or give `draws`.'
        )
    room = TRACE_BYTES if limits.memory is None else min(TRACE_BYTES, max(limits.memory, ALWAYS_AFFORDABLE) / COPIES)
    fitting = room / (8 * len(problem.variables))  # PyMC keeps 8 bytes for each variable
    return max(int(min(allowed / seconds, MOST_DRAWS, fitting) / chains), 1)


class _Run:
    """Rounds of `pm.sample` on a discrete model. The log density is compiled once the run is long enough to repay it.

    `make_step(model, compile_kwargs)` builds the step, which evaluates the density `evaluations` times a draw.
    """

    def __init__(
        self,
        problem: Discrete,
        name: str,
        make_step: Callable[[pm.Model, dict[str, object]], Step],
        evaluations: float,
        starts: Starts,
        chains: int,
        seed: int | None,
        limits: Limits,
    ) -> None:
        rng = np.random.default_rng(seed)
        first = starts(chains, rng)
        self.model, self.make_step = discrete_model(problem, first, limits), make_step
        points = [{STATE: state} for state in first]
        self.rounds = Rounds(self.model, self._step(NUMPY), points, rng, name=name, tune=WARM_UP)
        self.evaluations, self.made = evaluations * chains, 0.0
        self.draw_bytes, self.limits = first.nbytes, limits

    def sample(self, count: int) -> tuple[Ints, Any]:
        """The next draws as [variable, chain, count], and the trace that holds them."""
        needed = COPIES * self.draw_bytes * (self.rounds.tune + count)
        if needed > ALWAYS_AFFORDABLE:  # as in the run loop, so that a low limit can rule out exact methods alone
            self.limits.require_memory(needed, f"{count:,} draws a chain", "Take fewer.")
        before, self.made = self.made, self.made + self.evaluations * count
        if before < WORTH_COMPILING <= self.made:
            self.rounds.step = self._step(None)
        trace = self.rounds.sample(count)
        return trace["posterior"][STATE].values.transpose(2, 0, 1), trace

    def _step(self, mode: Mode | None) -> Step:
        with using_pytensor():
            return self.make_step(self.model, {"vars": self.model.potentials, "mode": mode, "trust_input": True})
