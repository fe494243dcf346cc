"""Exact inference on one sequence: forward-backward, Viterbi, and draws of whole paths."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best, Unnamed
from bridge.answers.marginals import Probabilities
from bridge.answers.steps import Mixture, Outlook, Sequences
from bridge.core.errors import ImpossibleEvidence, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import whole
from bridge.engines.builtin.kernels.forward_backward import drawn_paths, filtered, heaviest_paths, log_totals, smoothed
from bridge.engines.builtin.sequence.chain import require_room, trellis_of, why_impossible
from bridge.models.hmm import HMM, HMMProblem, Observed
from bridge.models.sequences import ChainProblem, ChainSpec
from bridge.models.spec import Evidence


def smooth(problem: ChainProblem, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    """P(state at each step | the whole sequence)."""
    require_room(problem, limits)
    beliefs, log_z, _ = smoothed(trellis_of(problem))
    return Answer(Probabilities(problem.variables, beliefs.ravel()), possible(log_z.item()))


def track(problem: ChainProblem, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    """P(state at each step | the sequence so far)."""
    require_room(problem, limits)
    beliefs, log_z, _ = filtered(trellis_of(problem))
    return Answer(Probabilities(problem.variables, beliefs.ravel()), possible(log_z.item()))


def log_z(problem: ChainProblem, *, limits: Limits = DEFAULT_LIMITS) -> float:
    require_room(problem, limits)
    return log_totals(trellis_of(problem)).item()


def best_path(problem: ChainProblem, *, limits: Limits = DEFAULT_LIMITS) -> Best:
    require_room(problem, limits)
    path, log_weights = heaviest_paths(trellis_of(problem))
    return Best(Unnamed(problem.spec.codes, path), possible(log_weights.item()), problem.labels)


def forecast(problem: HMMProblem, models: Sequence[HMM], steps: int, limits: Limits) -> Outlook:
    """The average of the models' forecasts. The observation is a mixture over all states of all models."""
    size, emissions = len(problem.spec.states), problem.spec.emissions
    width = sum(len(symbols) or 8 for symbols in emissions.column_symbols)
    needed = 8.0 * steps * (len(models) * size * (2 + 4 * emissions.width) + 3 * width)
    limits.require_memory(needed, f"{steps:,} steps ahead", "Ask for fewer.")
    beliefs, belief = np.empty((steps, len(models), size)), np.empty((len(models), 1, size))
    for n, model in enumerate(models):
        past = track(replace(problem, spec=model), limits=limits)
        belief[n] = past.to_numpy()[-1]
    transitions = np.stack([model.transitions for model in models])
    for step in range(steps):
        belief = belief @ transitions
        beliefs[step] = belief[:, 0]
    if len(models) > 1:
        parts = [model.emissions.parts for model in models]
        emissions = emissions.with_parts({name: np.concatenate([each[name] for each in parts]) for name in parts[0]})
    mixture = Mixture(emissions, beliefs.reshape(steps, -1) / len(models), problem.columns)
    return Outlook(beliefs.mean(axis=1), list(problem.spec.states), [mixture])


def possible(log_weight: float) -> float:
    if log_weight == -math.inf:
        raise ImpossibleEvidence
    return log_weight


def sample_sequences(
    model: ChainSpec,
    count: int,
    steps: int | None,
    evidence: Evidence,
    rng: np.random.Generator,
    limits: Limits = DEFAULT_LIMITS,
) -> Sequences:
    """Whole paths given the evidence, with what it leaves missing drawn too. `steps` may reach beyond it."""
    if model.directed and (steps is not None or evidence is None):
        steps = checked_steps(steps, count, limits)
        past = cast(HMMProblem, model.given([None] * steps if evidence is None else evidence))
        problem: ChainProblem = _extended(past, steps)
    elif steps is None:
        problem = model.given(evidence)
    else:
        raise OptionError("A CRF draws labels for its input, so it takes no `steps`.")
    require_room(problem, limits, draws=count)
    paths = drawn_paths(trellis_of(problem), count, rng)
    if paths is None:
        raise ImpossibleEvidence(why_impossible(problem))
    if not isinstance(problem, HMMProblem):
        return Sequences(model.codes.array[paths], None, problem.labels)
    shown = problem.spec.emissions.draw(paths, problem.values, rng)
    return Sequences(model.codes.array[paths], shown, problem.labels, problem.columns)


def checked_steps(steps: int | None, count: int, limits: Limits) -> int:
    """The length of the sequences that a user asks for, unless so many blank steps would already be too much."""
    if steps is None:
        raise OptionError("Say how long the sequences are, as in steps=7, or give evidence.")
    steps = whole("steps", steps, 1)
    limits.require_memory(64.0 * steps * count, f"{count:,} sequences of {steps:,} steps", "Ask for fewer.")
    return steps


def _extended(past: HMMProblem, steps: int) -> HMMProblem:
    """The evidence, followed by missing steps."""
    hmm, more = past.spec, steps - len(past.values)
    if more == 0:
        return past
    if more < 0:
        raise OptionError(f"`steps` is {steps}, but the evidence already has {len(past.values)}.")
    rest, names = [None] * more, (*hmm.states, None)
    known = None if past.pins is None else [names[pin] for pin in past.pins] + rest
    problem = hmm.given(Observed([*past.observations, *rest], known))
    problem.labels, problem.titles = past.timeline.extended(more), past.titles
    return problem
