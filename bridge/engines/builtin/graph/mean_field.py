"""Mean field: coordinate ascent on the ELBO, from several starts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import call

import numpy as np

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.core.options import number, whole
from bridge.core.parallel import in_parallel
from bridge.core.progress import progress
from bridge.engines.builtin.graph.groups import checked_groups, grouped, singletons, spread
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.starts import differ, disagreement, opposite_of, state_near
from bridge.engines.builtin.kernels.coordinate_ascent import Groups, ascend, expected_log_weight
from bridge.engines.builtin.kernels.factors import Factors, has_zeros, softmax
from bridge.engines.builtin.kernels.support import feasible_state
from bridge.models.spec import Discrete

#: The first restarts are as many as hold this many variables between them, from 1 to FIRST_RESTARTS. On a larger
#: model each start is good in some places and bad in others, so that the best of many is little better.
RESTART_VARIABLES, FIRST_RESTARTS = 50_000, 9

#: If the starts end apart, more follow until this many have come within SAME_ELBO of the best.
RECURRENCES, SAME_ELBO = 10, 0.01

#: There are never more restarts than this, nor more than hold this many table entries between them.
MAX_RESTARTS, RESTART_ENTRIES = 250, 1_000_000

#: How many different optima are kept, and the tolerance to which all but the best are run.
KEPT_OPTIMA, RIVAL_TOLERANCE = 3, 1e-4

#: A softened zero lies this far, in logs, below the smallest positive entry of its table.
SOFT_ZERO = 4.0

#: Every start runs to this tolerance, and only the best goes on to the user's.
ROUGH = 1e-3

#: Below this many table entries, threads cost more than they save.
WORTH_THREADS = 20_000


class Ascent:
    """Coordinate ascent from independent variables with the given flat marginals, whose ELBO must be finite.

    `history` has the ELBO at the start and after each sweep.
    """

    def __init__(self, groups: Groups, marginals: Floats) -> None:
        self.groups, self.size, self.converged, self.tolerance = groups, len(marginals), False, np.inf
        self.joint, self.q = spread(groups, marginals)
        positive = self.joint[self.joint > 0]
        entropy = -(positive * np.log(positive)).sum()
        self.history = np.array([expected_log_weight(groups.factors, self.q)[0] + entropy])

    @property
    def marginals(self) -> Floats:
        return np.minimum(self.q[: self.size], 1.0)

    @property
    def elbo(self) -> float:
        return float(self.history[-1])

    def run(self, tolerance: float, max_iterations: int) -> "Ascent":
        """Go on until converged, or until there have been `max_iterations` sweeps in all."""
        if tolerance < self.tolerance:
            left, self.tolerance = max_iterations + 1 - len(self.history), tolerance
            gains, self.converged = ascend(self.groups, self.joint, self.q, tolerance, left)
            self.history = np.append(self.history, self.elbo + np.cumsum(gains))
        return self


def on_discrete(
    problem: Discrete,
    *,
    groups: Iterable[Iterable[Name]] = (),
    restarts: int | None = None,
    max_iterations: int = 20_000,
    tolerance: float = 1e-9,
    limits: Limits = DEFAULT_LIMITS,
    seed: int = 0,
) -> VariationalAnswer:
    """The best of one uniform start, one opposed to its result, and random ones. `restarts` counts all but the first.

    Each of `groups` lists variables to keep joint.
    """
    graph = graph_of(problem, limits)
    named, factors = checked_groups(graph.names, groups), graph.posterior.factors
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    search = _Search(factors, grouped(factors, named, limits), tolerance, most, np.random.default_rng(seed))
    with progress("Mean field"):
        if restarts is not None:
            search.begin(whole("restarts", restarts))
        else:
            search.begin(min(max(RESTART_VARIABLES // len(factors.sizes), 1), FIRST_RESTARTS))
            search.until_the_best_recurs()
        best, *others = search.finish()
    doubt = None if best.converged else still_moving(best.history)
    rival = next((other for other in others if differ(best.marginals, other.marginals)), None)
    if doubt is None and rival is not None:
        doubt = (
            f"The starts reached different optima, so this one may cover only part of the posterior: "
            f"{disagreement(graph, best.marginals, rival.marginals)} at another, whose ELBO is lower by "
            f"{best.elbo - rival.elbo:.2f}. The best ELBO came from {search.recurrences} of {len(search.histories)} "
            'starts. Check the answer with method="exact" or "gibbs".'
        )
    return VariationalAnswer(
        Probabilities(graph.variables, graph.posterior.expand(best.marginals)),
        elbo=best.elbo,
        doubt=doubt,
        converged=best.converged,
        history=best.history,
        histories=tuple(search.histories),
        iterations=len(best.history) - 1,
    )


class _Search:
    """Ascents from many starts. `optima` holds the best few different results, under the numbers of their starts."""

    def __init__(
        self, factors: Factors, groups: Groups, tolerance: float, max_iterations: int, rng: np.random.Generator
    ) -> None:
        self.factors, self.tolerance, self.max_iterations, self.rng = factors, tolerance, max_iterations, rng
        self.from_start = partial(_one_start, factors, groups, max(tolerance, ROUGH), max_iterations)
        self.histories: list[Floats] = []
        self.optima: list[tuple[int, Ascent]] = []

    @property
    def recurrences(self) -> int:
        elbos = np.array([history[-1] for history in self.histories])
        return int(np.count_nonzero(elbos > elbos.max() - SAME_ELBO))

    def begin(self, restarts: int) -> None:
        uniform, opposed = self.rng.spawn(2)
        self._add([partial(self.from_start, uniform, 1 / np.repeat(self.factors.sizes, self.factors.sizes))])
        if restarts:
            opposite = opposite_of(self.factors, self.optima[0][1].marginals)
            self._add([partial(self.from_start, opposed, opposite), *self._random_starts(restarts - 1)])

    def until_the_best_recurs(self) -> None:
        most = min(MAX_RESTARTS, RESTART_ENTRIES // max(len(self.factors.log_tables), 1))
        while len(self.optima) > 1 and self.recurrences < RECURRENCES and len(self.histories) <= most:
            self._add(self._random_starts(min(RECURRENCES, most + 1 - len(self.histories))))

    def finish(self) -> list[Ascent]:
        """The optima, best first. The others run on too, since a slow ascent may yet join the best or pass it."""
        starts, ascents = [start for start, _ in self.optima], [ascent for _, ascent in self.optima]
        aims = [self.tolerance] + [max(self.tolerance, RIVAL_TOLERANCE)] * (len(ascents) - 1)
        jobs = [partial(ascent.run, aim, self.max_iterations) for ascent, aim in zip(ascents, aims, strict=True)]
        ranked = sorted(zip(starts, self._run(jobs), strict=True), key=lambda pair: -pair[1].elbo)
        ranked[0][1].run(self.tolerance, self.max_iterations)
        for start, ascent in ranked:
            self.histories[start] = ascent.history
        return [ascent for _, ascent in ranked]

    def _random_starts(self, count: int) -> list[Callable[[], Ascent]]:
        return [partial(self.from_start, rng, None) for rng in self.rng.spawn(count)]

    def _run(self, jobs: Sequence[Callable[[], Ascent]]) -> Iterator[Ascent]:
        alone = len(jobs) == 1 or len(self.factors.log_tables) < WORTH_THREADS
        return in_parallel(call, [(job,) for job in jobs], 1 if alone else None)

    def _add(self, jobs: Sequence[Callable[[], Ascent]]) -> None:
        for ascent in self._run(jobs):
            ranked = sorted([*self.optima, (len(self.histories), ascent)], key=lambda pair: -pair[1].elbo)
            self.histories.append(ascent.history)
            self.optima = []
            for start, each in ranked:
                if len(self.optima) < KEPT_OPTIMA and all(differ(each.q, kept.q) for _, kept in self.optima):
                    self.optima.append((start, each))


def still_moving(history: Floats) -> str:
    return (
        f"The marginals were still moving in sweep {len(history) - 1:,}, which raised the ELBO by "
        f"{max(history[-1] - history[-2], 0):.2g}. Raise `max_iterations`."
    )


def _one_start(
    factors: Factors,
    groups: Groups,
    tolerance: float,
    max_iterations: int,
    rng: np.random.Generator,
    start: Floats | None,
) -> Ascent:
    """From these flat marginals, or else from random ones."""
    marginals = softmax(rng.normal(0, 2, factors.state_starts[-1]), factors.state_starts) if start is None else start
    if has_zeros(factors):
        # The ELBO is finite only if q avoids every zero. A single feasible state does, and the sweeps widen it.
        # Which one decides the optimum, so most starts first look around with the zeros softened.
        if start is None and rng.random() < 1 / 3:
            state = feasible_state(factors, rng)
        else:
            guide = Ascent(singletons(_softened(factors)), marginals).run(ROUGH, 100)
            state = state_near(factors, guide.marginals, rng)
        marginals = np.zeros(len(marginals))
        marginals[factors.state_starts[:-1] + state] = 1.0
    return Ascent(groups, marginals).run(tolerance, max_iterations)


def _softened(factors: Factors) -> Factors:
    """The factors with small weights in place of zeros, so that every product distribution has a finite ELBO."""
    zeros = factors.log_tables == -np.inf
    smallest = np.minimum.reduceat(np.where(zeros, np.inf, factors.log_tables), factors.table_starts[:-1])
    soft = np.repeat(smallest - SOFT_ZERO, np.diff(factors.table_starts))
    return factors._replace(log_tables=np.where(zeros, soft, factors.log_tables))
