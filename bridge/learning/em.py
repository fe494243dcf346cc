"""Expectation-maximization from several starts, for any model that can count and re-estimate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.parallel import in_parallel, worker_count
from bridge.core.progress import progress
from bridge.learning.fitted import Fitted
from bridge.models.spec import Spec

Model = TypeVar("Model")
Counts = TypeVar("Counts")

#: Unless the user gives `restarts`, random starts come in rounds until it is plain which peak is the highest.
ROUND, MAX_RESTARTS = 10, 100

#: No further round begins once the iterations have done this much work, which takes some seconds.
MAX_WORK = 6e9

#: The work of an iteration that does not depend on the size of the data.
OVERHEAD = 1.5e5

#: The search ends when this many starts have reached the highest peak.
ENOUGH_REPEATS = 10

#: Once starts have ended on different peaks, a higher one may be reached seldom, so there are at least this many.
FEWEST_STARTS_AMONG_PEAKS = 30

#: Runs whose log likelihoods differ by less than this have reached the same peak.
SAME_PEAK = 0.05

#: Iterations with less work than this are mostly Python, which threads only slow down.
MIN_THREADED_WORK = 1e6

MAX_ITERATIONS = 1000

#: Unless the user gives `tolerance`, a run ends with the first iteration that gains less than this per observation.
GAIN_PER_OBSERVATION = 1e-7


class Outcome(NamedTuple):
    """A run's model as a spec, and what the user should know.

    `penalty` is taken off its log likelihood when the runs are ranked. `objection` says why, after "but only".
    """

    spec: Spec
    notes: tuple[str, ...] = ()
    penalty: float = 0.0
    objection: str = ""


class Problem(ABC, Generic[Model, Counts]):
    """Data, and the two steps on it. A `Model` is whatever form the steps find handy. No method changes `self`."""

    #: The numbers of free parameters, and of cases or observed steps.
    parameters: int
    observations: int

    #: The bytes that one run needs. They limit how many run at once.
    memory: float = 0.0

    @property
    def work(self) -> float:
        """Roughly the nanoseconds that an iteration takes."""
        return 1000.0 * self.observations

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

    @property
    def score(self) -> float:
        return self.objective - self.outcome.penalty


def run_em(
    problem: Problem[Model, Counts],
    start: Model,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Fitted:
    """The best of the runs from `start` and from `restarts` random starts. An option that is None takes its default.

    A run ends when an iteration changes the objective by less than `tolerance`, so 0 runs all the iterations.
    """
    most = whole("max_iterations", MAX_ITERATIONS if max_iterations is None else max_iterations)
    usual_gain = GAIN_PER_OBSERVATION * max(problem.observations, 1)
    least_gain = usual_gain if tolerance is None else number("tolerance", tolerance)
    margin = SAME_PEAK + 100 * max(least_gain, usual_gain)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    count = ROUND if restarts is None else whole("restarts", restarts)
    workers = _workers(problem, limits) if count else 1
    runs: list[_Run] = []
    starts = [start, *rng.spawn(count)]
    while starts:
        with progress("EM", len(starts) if count else None) as advance:
            for run in in_parallel(_climb, [(problem, each, most, least_gain) for each in starts], workers):
                runs.append(run)
                advance(1)
        starts = list(rng.spawn(ROUND)) if restarts is None and _should_go_on(problem, runs, margin) else []
    # Runs that end on the same peak differ by a few tolerances. The first wins, which may be the template's.
    good_enough = max(run.score for run in runs) - min(100 * min(least_gain, usual_gain), 0.01)
    best = next(run for run in runs if run.score >= good_enough)
    return Fitted(
        model=best.outcome.spec,
        log_likelihood=best.history[-1],
        history=best.history,
        runs=tuple(run.history for run in runs),
        parameters=problem.parameters,
        observations=problem.observations,
        method="em",
        doubt=_unconverged(best, least_gain) or _reached_once(runs, margin),
        notes=best.outcome.notes + _passed_over(best, runs, margin),
    )


def _workers(problem: Problem[Model, Counts], limits: Limits) -> int:
    if problem.work < MIN_THREADED_WORK:
        return 1
    count, needed = worker_count(), max(problem.memory, 1.0)
    return max(1, int(min(count, limits.memory_allowed(count * needed) / needed)))


def _climb(problem: Problem[Model, Counts], start: Model | np.random.Generator, most: int, least_gain: float) -> _Run:
    model = problem.random_start(start) if isinstance(start, np.random.Generator) else start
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


def _peaks(runs: Sequence[_Run], margin: float) -> list[int]:
    """How many runs ended on each peak, the highest first."""
    repeats, height = [], np.inf
    for score in sorted((run.score for run in runs), reverse=True):
        if score < height - margin:
            repeats.append(0)
            height = score
        repeats[-1] += 1
    return repeats


def _should_go_on(problem: Problem[Model, Counts], runs: Sequence[_Run], margin: float) -> bool:
    repeats = _peaks(runs, margin)
    found, count = len(repeats), len(runs)
    # Boender and Rinnooy Kan (1987) estimate that there are found * (count - 1) / (count - found - 2) peaks.
    all_found = found * (count - 1) < (found + 0.5) * (count - found - 2)
    plain = repeats[0] >= ENOUGH_REPEATS or (all_found and repeats[0] > 1)
    plain = plain and (found == 1 or count >= FEWEST_STARTS_AMONG_PEAKS)
    work = (problem.work + OVERHEAD) * sum(len(run.history) for run in runs)
    return not plain and count < MAX_RESTARTS and work < MAX_WORK


def _unconverged(best: _Run, least_gain: float) -> str | None:
    if best.gain < least_gain:
        return None
    count = len(best.history) - 1
    last = f"the last changed the log likelihood by {best.gain:.3g}" if count else "the model is the start"
    return f"EM had not converged after {count:,} iteration(s): {last}. Raise max_iterations, or tolerance."


def _reached_once(runs: Sequence[_Run], margin: float) -> str | None:
    if len(runs) == 1 or _peaks(runs, margin)[0] > 1:
        return None
    first, second = sorted((run.score for run in runs), reverse=True)[:2]
    return (
        f"Only one of {len(runs):,} starts reached this peak of the likelihood (the next is {first - second:.3g} "
        "lower), so there may be a higher one. Raise `restarts`, or try a smaller model."
    )


def _passed_over(best: _Run, runs: Sequence[_Run], margin: float) -> tuple[str, ...]:
    highest = max(runs, key=lambda run: run.objective)
    if highest.objective < best.objective + margin:
        return ()
    return (
        f"Another start reached a log likelihood of {highest.history[-1]:,.2f}, but only "
        f"{highest.outcome.objection}. It was passed over.",
    )
