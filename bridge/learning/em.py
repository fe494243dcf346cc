"""Expectation-maximization from several starts, for any model that can count and re-estimate."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bridge.core.options import number, whole
from bridge.core.parallel import in_parallel
from bridge.core.progress import progress
from bridge.learning.fitted import Fitted

Model = TypeVar("Model")
Counts = TypeVar("Counts")

RESTARTS = 10
MAX_ITERATIONS = 1000

#: Unless the user gives `tolerance`, a run ends with the first iteration that gains less than this per observation.
GAIN_PER_OBSERVATION = 1e-7


class Outcome(NamedTuple):
    """A run's model as a spec, and what the user should know. A `degenerate` one wins only if all others are too."""

    spec: Any
    notes: tuple[str, ...] = ()
    degenerate: bool = False


class Problem(ABC, Generic[Model, Counts]):
    """Data, and the two steps on it. A `Model` is whatever form the steps find handy. No method changes `self`."""

    #: The numbers of free parameters, and of cases or observed steps.
    parameters: int
    observations: int

    @abstractmethod
    def expect(self, model: Model) -> tuple[float, Counts]:
        """The log likelihood and the expected counts. Raises ImpossibleEvidence if the model rules out the data."""

    @abstractmethod
    def maximize(self, model: Model, counts: Counts) -> Model:
        """The model that best explains the counts, with what is fixed or unseen taken from `model`."""

    @abstractmethod
    def random_start(self, rng: np.random.Generator) -> Model: ...

    @abstractmethod
    def outcome(self, model: Model, counts: Counts) -> Outcome:
        """`counts` are those of the last E step, which may be one iteration older than the model."""

    def log_likelihood(self, model: Model) -> float:
        """For after the last iteration, where the counts are not needed."""
        return self.expect(model)[0]

    def log_prior(self, model: Model) -> float:
        """What pseudo-counts add to the objective: the sum of pseudo-count * log probability."""
        return 0.0


class _Run(NamedTuple):
    outcome: Outcome
    history: tuple[float, ...]
    objective: float
    gain: float


def run_em(
    problem: Problem[Model, Any],
    start: Model,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
) -> Fitted:
    """The best of the runs from `start` and from `restarts` random starts. An option that is None takes its default.

    A run ends when an iteration changes the objective by less than `tolerance`, so 0 runs all the iterations.
    """
    count = whole("restarts", RESTARTS if restarts is None else restarts)
    most = whole("max_iterations", MAX_ITERATIONS if max_iterations is None else max_iterations)
    usual = GAIN_PER_OBSERVATION * max(problem.observations, 1)
    least_gain = usual if tolerance is None else number("tolerance", tolerance)
    generators = np.random.default_rng(None if seed is None else whole("seed", seed)).spawn(count)
    starts = [start, *map(problem.random_start, generators)]
    runs = []
    with progress("EM", len(starts) if count else None) as advance:
        for run in in_parallel(_climb, [(problem, each, most, least_gain) for each in starts], None if count else 1):
            runs.append(run)
            advance(1)
    sound = [run for run in runs if not run.outcome.degenerate] or runs
    # Runs that end on the same peak differ by a few tolerances. The first wins, so the template's labels are kept.
    good_enough = max(run.objective for run in sound) - min(100 * min(least_gain, usual), 0.01)
    best = next(run for run in sound if run.objective >= good_enough)
    doubt = None
    if not best.gain < least_gain:
        last = f"the last changed the log likelihood by {best.gain:.3g}" if most else "the model is the start"
        doubt = f"EM had not converged after {most:,} iteration(s): {last}. Raise max_iterations, or tolerance."
    return Fitted(
        model=best.outcome.spec,
        log_likelihood=best.history[-1],
        history=best.history,
        runs=tuple(run.history for run in runs),
        parameters=problem.parameters,
        observations=problem.observations,
        method="em",
        doubt=doubt,
        notes=best.outcome.notes,
    )


def _climb(problem: Problem[Model, Any], model: Model, most: int, least_gain: float) -> _Run:
    log_likelihood, counts = problem.expect(model)
    history, objective, gain = [log_likelihood], log_likelihood + problem.log_prior(model), np.inf
    while len(history) <= most and not gain < least_gain:
        model = problem.maximize(model, counts)
        if len(history) == most:
            log_likelihood = problem.log_likelihood(model)
        else:
            log_likelihood, counts = problem.expect(model)
        history.append(log_likelihood)
        before, objective = objective, log_likelihood + problem.log_prior(model)
        gain = abs(objective - before)
    return _Run(problem.outcome(model, counts), tuple(map(float, history)), objective, gain)
