"""Questions that follow a sequence forwards: its likelihood, what was known at each step, and what comes next."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.steps import Forecast, Mixture, state_columns
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.engines.builtin.graph import case_batches
from bridge.engines.builtin.sequence import dynamic_queries, smoothing
from bridge.engines.methods import Runners
from bridge.models.dynamic import DynamicNetwork, DynamicProblem
from bridge.models.hmm import HMM, HMMProblem
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import Evidence, NetworkSpec, Spec
from bridge.queries.infer import run_verb, spec_of

LIKELIHOODS: Runners[float] = {
    HMMProblem: lambda: smoothing.log_z,
    DynamicProblem: lambda: dynamic_queries.log_z,
}
FILTERS: Runners[Answer] = {
    HMMProblem: lambda: smoothing.track,
    DynamicProblem: lambda: dynamic_queries.track,
}

#: A forecast from a Bayesian fit averages over this many draws of the parameters.
PARAMETER_DRAWS = 400


@runtime_checkable
class BayesianFit(Protocol):
    def posterior_models(self, count: int) -> Sequence[HMM]:
        """At most this many HMMs, spread evenly over the draws from the posterior of the parameters."""


def log_likelihood(
    model: Spec, sequence: Evidence, *, memory_limit: float | None = None, time_limit: float | None = None
) -> float:
    """log P(a sequence or a log), or log P(all of a table of cases) for a network. It is -inf if that is impossible."""
    if isinstance(model := spec_of(model), NetworkSpec):
        return case_batches.log_likelihood(model, sequence, Limits.checked(memory_limit, time_limit))
    return run_verb(LIKELIHOODS, _problem(model, sequence), memory_limit=memory_limit, time_limit=time_limit)


def filtering(
    model: Spec, sequence: Evidence, *, memory_limit: float | None = None, time_limit: float | None = None
) -> Answer:
    """P(state at step t | the observations up to t), for every t: what was known at the time."""
    problem, started = _problem(model, sequence), time.perf_counter()
    answer = run_verb(FILTERS, problem, memory_limit=memory_limit, time_limit=time_limit)
    return replace(answer, method="filtering", seconds=time.perf_counter() - started, title=model.title)


def forecast(
    model: Spec | BayesianFit,
    sequence: Evidence,
    steps: int = 1,
    *,
    quantiles: Iterable[float] | float = (0.05, 0.5, 0.95),
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Forecast:
    """The states and observations of the `steps` steps that follow the sequence.

    A Bayesian fit may stand in for its model. The forecast then also carries the uncertainty of the parameters.
    """
    import pandas as pd

    steps, levels = whole("steps", steps, 1), _checked_levels(quantiles)
    drawn = model.posterior_models(PARAMETER_DRAWS) if isinstance(model, BayesianFit) else ()
    problem = _problem(drawn[0] if drawn else model, sequence)
    limits = {"memory_limit": memory_limit, "time_limit": time_limit}
    if isinstance(problem, DynamicProblem):
        states, weights = run_verb({DynamicProblem: lambda: dynamic_queries.beliefs_ahead}, problem, steps, **limits)
        mixtures = [
            Mixture(each.family, weights[each.name], name=each.name) for each in problem.spec.later.measurements
        ]
        columns = state_columns(problem.spec.numbered)
    else:
        states, mixture = run_verb(
            {HMMProblem: lambda: _hmm_forecast}, problem, drawn or [problem.spec], steps, **limits
        )
        mixtures, columns = [mixture], list(problem.spec.states)
    return Forecast(pd.DataFrame(states, problem.timeline.ahead(steps), columns), mixtures, levels)


def _hmm_forecast(
    problem: HMMProblem,
    models: Sequence[HMM],
    steps: int,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Floats, Mixture]:
    """The average of the models' forecasts. The observation is a mixture over all states of all models."""
    size, emissions = len(problem.spec.states), problem.spec.emissions
    width = sum(len(symbols) or 8 for symbols in emissions.column_symbols)
    needed = 8.0 * steps * (len(models) * size * (2 + 4 * emissions.width) + 3 * width)
    limits.require_memory(needed, f"{steps:,} steps ahead", "Ask for fewer.")
    beliefs, belief = np.empty((steps, len(models), size)), np.empty((len(models), 1, size))
    for n, model in enumerate(models):
        past = smoothing.track(replace(problem, spec=model), limits=limits)
        belief[n] = past.to_numpy()[-1]
    transitions = np.stack([model.transitions for model in models])
    for step in range(steps):
        belief = belief @ transitions
        beliefs[step] = belief[:, 0]
    if len(models) > 1:
        parts = [model.emissions.parts for model in models]
        emissions = emissions.with_parts({name: np.concatenate([each[name] for each in parts]) for name in parts[0]})
    return beliefs.mean(axis=1), Mixture(emissions, beliefs.reshape(steps, -1) / len(models), problem.columns)


def _checked_levels(quantiles: Iterable[float] | float) -> tuple[float, ...]:
    given = quantiles if isinstance(quantiles, Iterable) else [quantiles]
    levels = tuple(number("quantiles", level, most=1.0) for level in given)
    if 0.0 in levels or 1.0 in levels:
        raise OptionError("`quantiles` must lie between 0 and 1, as in (0.05, 0.5, 0.95).")
    return levels


def _problem(model: object, sequence: Evidence) -> HMMProblem | DynamicProblem:
    spec = spec_of(model)
    if not isinstance(spec, HMM | MarkovChain | DynamicNetwork):
        raise NotApplicable(
            f"This takes an HMM, a MarkovChain or a DynamicNetwork, not a {type(spec).__name__}. Try bridge.infer."
        )
    return spec.given(sequence)
