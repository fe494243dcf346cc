"""Expectation-maximization from several starts, and the choice among them."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bridge.answers.fitted import Fitted
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.parallel import in_parallel, worker_count
from bridge.core.progress import progress
from bridge.learning.outcome import Outcome, outcome_of
from bridge.learning.tables import Parameters, TablesEM

#: Unless the user gives `restarts`, random starts come in rounds until it is plain which peak is the highest.
ROUND, MAX_RESTARTS = 10, 100

#: No further round begins once the iterations have done this much work, which takes some seconds.
MAX_WORK = 6e9

#: The work of an iteration that does not depend on the size of the data.
OVERHEAD = 1.5e5

#: The search ends when this many starts have reached the highest peak.
ENOUGH_REPEATS = 10

#: Once starts have ended on different peaks, or on a faulty one, a better one may be rare. There are then this many.
FEWEST_STARTS_AMONG_PEAKS = 30

#: Runs whose log likelihoods differ by less than this have reached the same peak.
SAME_PEAK = 0.05

#: Iterations with less work than this are mostly Python, which threads only slow down.
MIN_THREADED_WORK = 1e6

#: If the best run has collapsed, EM searches again with that ruled out. It may then collapse in another column.
MOST_SEARCHES_WITHOUT_COLLAPSE = 2

MAX_ITERATIONS = 1000

#: Unless the user gives `tolerance`, a run ends with the first iteration that gains less than this per observation.
GAIN_PER_OBSERVATION = 1e-7

_GUARDED = (
    "A column repeats one value so often that states collapsed onto it. In that column, each state was therefore kept "
    "at least as wide as the data as a whole."
)
_OUT_OF_TIME = "EM reached the time limit, so there may be a better fit. Raise time_limit."


class _Run(NamedTuple):
    model: Parameters
    outcome: Outcome
    history: tuple[float, ...]
    objective: float
    gain: float
    notes: tuple[str, ...] = ()

    @property
    def score(self) -> float:
        return self.objective - self.outcome.penalty


def run_em(
    problem: TablesEM,
    start: Parameters,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Fitted[Any]:
    """The best of the runs from `start` and from `restarts` random starts. An option that is None takes its default.

    A run ends when an iteration changes the objective by less than `tolerance`, so 0 runs all the iterations. By
    default there are restarts only if some variable is inferred. At a time limit, the best model so far is returned.
    """
    most = whole("max_iterations", MAX_ITERATIONS if max_iterations is None else max_iterations)
    usual_gain = GAIN_PER_OBSERVATION * max(problem.observations, 1)
    least_gain = usual_gain if tolerance is None else number("tolerance", tolerance)
    margin = SAME_PEAK + 100 * max(least_gain, usual_gain)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    restarts = 0 if restarts is None and not problem.inferred.any() else restarts
    count = ROUND if restarts is None else whole("restarts", restarts)
    workers = _workers(problem, limits) if count else 1
    deadline = np.inf if limits.time is None else time.time() + limits.time
    climb = partial(_climb, most, least_gain, deadline, count > 0 or not problem.named)

    def search(searched: TablesEM, *first: Parameters) -> list[_Run]:
        runs: list[_Run] = []
        starts = [*first, *rng.spawn(count)]
        while starts:
            with progress("EM", len(starts) if count else None) as advance:
                for run in in_parallel(climb, [(searched, each) for each in starts], workers):
                    runs += [run] if run else []
                    advance(1)
            goes_on = restarts is None and time.time() < deadline and _should_go_on(searched, runs, margin)
            starts = list(rng.spawn(ROUND)) if goes_on else []
        return runs

    runs = again = search(problem, start)
    for _ in range(MOST_SEARCHES_WITHOUT_COLLAPSE):
        if count and again and max(again, key=lambda run: run.score).outcome.is_trapped:
            again = search(problem.guarded([run.model for run in runs]))
            runs = runs + [run._replace(notes=(_GUARDED,)) for run in again]
    # Runs that end on the same peak differ by a few tolerances. The first wins, which may be the template's.
    good_enough = max(run.score for run in runs) - min(100 * min(least_gain, usual_gain), 0.01)
    best = next(run for run in runs if run.score >= good_enough)
    outcome, is_cut_short = best.outcome, time.time() > deadline and (count > 0 or not best.gain < least_gain)
    doubt = _OUT_OF_TIME if is_cut_short else _unconverged(best, least_gain) or _reached_once(runs, margin)
    return Fitted(
        model=problem.spec(outcome.model),
        log_likelihood=problem.log_likelihood(outcome.model) if outcome.altered else best.history[-1],
        history=best.history,
        runs=tuple(run.history for run in runs),
        parameters=problem.parameters,
        observations=problem.observations,
        method="em",
        doubt=" ".join(filter(None, [outcome.doubt, doubt])) or None,
        notes=outcome.notes + best.notes + _passed_over(best, runs, margin),
        floor_gain=outcome.floor_gain,
        examine=problem.examine,
    )


def _workers(problem: TablesEM, limits: Limits) -> int:
    if problem.work < MIN_THREADED_WORK:
        return 1
    count, needed = worker_count(), max(problem.memory, 1.0)
    return max(1, int(min(count, limits.memory_allowed(count * needed) / needed)))


def _climb(
    most: int,
    least_gain: float,
    deadline: float,
    relabels: bool,
    problem: TablesEM,
    start: Parameters | np.random.Generator,
) -> _Run | None:
    """None for a random start whose turn comes after the deadline."""
    if isinstance(start, np.random.Generator) and time.time() > deadline:
        return None
    model = problem.random_start(start) if isinstance(start, np.random.Generator) else start
    log_likelihood, counts = problem.expect(model)
    history, objective, gain = [log_likelihood], log_likelihood + problem.log_prior(model), np.inf
    behind = counts  # the counts that gave the model, from which its outcome is judged and smoothed
    while len(history) <= most and not gain < least_gain and (len(history) == 1 or time.time() < deadline):
        model, behind = problem.maximize(model, counts), counts
        if len(history) < most:
            log_likelihood, counts = problem.expect(model)
        else:
            log_likelihood = problem.log_likelihood(model)
        history.append(log_likelihood)
        before, objective = objective, log_likelihood + problem.log_prior(model)
        gain = abs(objective - before)
    outcome = outcome_of(problem, model, behind, log_likelihood, relabels)
    return _Run(model, outcome, tuple(map(float, history)), objective, gain)


def _peaks(runs: Sequence[_Run], margin: float) -> list[int]:
    """How many runs ended on each peak, the highest first."""
    repeats, height = [], np.inf
    for score in sorted((run.score for run in runs), reverse=True):
        if score < height - margin:
            repeats.append(0)
            height = score
        repeats[-1] += 1
    return repeats


def _should_go_on(problem: TablesEM, runs: Sequence[_Run], margin: float) -> bool:
    repeats = _peaks(runs, margin)
    found, count = len(repeats), len(runs)
    # Boender and Rinnooy Kan (1987) estimate that there are found * (count - 1) / (count - found - 2) peaks.
    all_found = found * (count - 1) < (found + 0.5) * (count - found - 2)
    plain = repeats[0] >= ENOUGH_REPEATS or (all_found and repeats[0] > 1)
    is_sound = not max(runs, key=lambda run: run.score).outcome.penalty
    plain = plain and ((found == 1 and is_sound) or count >= FEWEST_STARTS_AMONG_PEAKS)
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
