"""ADVI on discrete variables: the mean-field objective as a PyTensor graph, climbed in `pm.fit`.

ADVI needs continuous variables. Here there is an amplitude a for each state, which stands for the product
distribution q(s) = a(s)^2 / sum a^2. Their log density is SHARPNESS times the ELBO of q, so the Gaussian that ADVI
fits gathers around the best q. Logits would do too, but their gradient vanishes once a state has become rare.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.clock import Clock
from bridge.core.errors import OptionError, TooLarge
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.driver import NUMPY
from bridge.engines.pymc.fitting import Schedule, pymc_fit
from bridge.engines.pymc.log_tables import LogTables, allowed_states, log_tables_of
from bridge.engines.pymc.translation import Starts
from bridge.models.spec import Discrete

with using_pytensor():
    import pymc as pm
    import pytensor
    import pytensor.sparse
    import pytensor.tensor as pt

SHARPNESS = 1e6

SCHEDULE = Schedule(0.06, first_window=40, last_window=1, growth=1.2, tolerance=1e-3, most=3000, in_sds=False)

#: By default there are as many restarts as keep a step within this many table entries, up to MOST_RESTARTS.
STEP_WORK, MOST_RESTARTS = 20_000, 7

#: Each step visits every table entry. Past this many, a default fit would take many minutes.
MOST_ENTRIES = 2_000_000

#: Where tables have zeros, a first fit of this many steps chooses the states that q may use. It puts each zero this
#: far, in logs, below the smallest positive entry of its table.
SOFT_STEPS, SOFT_ZERO = 120, 4.0

AMPLITUDES = "amplitudes"

NOTE = "On a discrete model, ADVI optimizes the mean-field objective, so it shares the bias of mean field."


class Entries(NamedTuple):
    """Every entry of every table. `states` is [entry, flat state], with a 1 for each state that the entry is for.

    `log_weights` may hold -inf, and `softened` is the same with finite stand-ins. `owners` gives each state's variable.
    """

    states: sparse.csr_matrix
    log_weights: Floats
    softened: Floats
    owners: Ints

    def within(self, allowed: Bools) -> "Entries":
        """The entries that involve only allowed states, over those states."""
        kept = self.states @ ~allowed == 0
        return Entries(self.states[kept][:, allowed], self.log_weights[kept], self.softened[kept], self.owners[allowed])

    def normalized(self, weights: Floats) -> Floats:
        """Weights [start, flat state], scaled to sum to 1 within each variable."""
        return weights / np.array([np.bincount(self.owners, row)[self.owners] for row in weights])


class Climb(NamedTuple):
    """For each start: its flat marginals, their ELBO, and the ELBO after every step."""

    marginals: Floats
    elbos: Floats
    histories: Floats
    doubt: str | None


def on_discrete(
    problem: Discrete,
    *,
    starts: Starts,
    full_rank: bool = False,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float = SCHEDULE.tolerance,
    seed: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> VariationalAnswer:
    """Converged means that no coordinate update would move a probability by more than `tolerance`."""
    if full_rank:
        raise OptionError(
            '`full_rank` is for continuous models. To keep discrete variables joint, use "mean-field" with `groups`.'
        )
    most = SCHEDULE.most if max_iterations is None else whole("max_iterations", max_iterations, 1)
    schedule = SCHEDULE._replace(most=most, tolerance=number("tolerance", tolerance))
    count = _start_count(problem, restarts, max_iterations is None, limits)
    rng, allowed, clock = np.random.default_rng(seed), allowed_states(problem), Clock(limits.time)
    entries = _entries_of(log_tables_of(problem), problem.variables.sizes, problem.variables.starts)
    first = np.exp(rng.normal(0, 2, (count, len(allowed))) * (np.arange(count) > 0)[:, None])  # one start is uniform
    if (entries.within(allowed).log_weights == -np.inf).any():
        starts(1, rng)  # finds impossible evidence before any time is spent
        softened = entries._replace(log_weights=entries.softened)
        guides = _climb(softened, allowed, first, schedule._replace(most=min(most, SOFT_STEPS)), rng, clock).marginals
        feasible = starts(count, rng, near=guides) + problem.variables.starts[:-1]
        allowed, first = _clear_of_zeros(entries, guides, feasible)
    climb = _climb(entries, allowed, first, schedule, rng, clock)
    best = int(np.argmax(climb.elbos))
    return VariationalAnswer(
        Probabilities(problem.variables, climb.marginals[best]),
        elbo=float(climb.elbos[best]),
        doubt=climb.doubt,
        notes=(NOTE,),
        history=climb.histories[best],
        histories=tuple(climb.histories),
        iterations=climb.histories.shape[1],
    )


def _start_count(problem: Discrete, restarts: int | None, by_default: bool, limits: Limits) -> int:
    """How many starts are fitted side by side. A job that is too large is refused here, before any table is made."""
    sizes = problem.variables.sizes.tolist()
    size = sum(sizes) + sum(math.prod(sizes[v] for v in scope) for scope in problem.scopes)
    if by_default and size > MOST_ENTRIES:
        raise TooLarge(
            f"Each step of advi would visit {size:,} table entries, and by default it takes up to {MOST_ENTRIES:,}. "
            'Try method="mean-field", which has the same objective, or give `max_iterations`.'
        )
    count = 1 + (min(MOST_RESTARTS, STEP_WORK // size) if restarts is None else whole("restarts", restarts))
    needed = size * (40 * max(map(len, problem.scopes), default=1) + 60 * count)
    limits.require_memory(needed, f"ADVI's {size:,} table entries", 'Try method="mean-field".')
    return count


def _entries_of(log_tables: list[LogTables], sizes: Ints, state_starts: Ints) -> Entries:
    flat = int(state_starts[-1])
    states, log_weights, softened = [sparse.csr_matrix((0, flat))], [np.zeros(0)], [np.zeros(0)]
    for scopes, values in log_tables:
        (count, arity), size = scopes.shape, values[0].size
        columns = state_starts[scopes][:, None] + np.indices(values.shape[1:]).reshape(arity, size).T
        rows = arity * np.arange(count * size + 1)
        states.append(sparse.csr_matrix((np.ones(columns.size), columns.ravel(), rows), shape=(count * size, flat)))
        logs = np.broadcast_to(values.reshape(-1, size), (count, size))
        smallest = logs.min(axis=1, keepdims=True, where=logs > -np.inf, initial=np.inf)
        log_weights.append(logs.ravel())
        softened.append(np.where(logs > -np.inf, logs, smallest - SOFT_ZERO).ravel())
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return Entries(sparse.vstack(states, "csr"), np.concatenate(log_weights), np.concatenate(softened), owners)


def _climb(
    all_entries: Entries, allowed: Bools, first: Floats, schedule: Schedule, rng: np.random.Generator, clock: Clock
) -> Climb:
    """One fit, on the allowed states, that carries the starts `first[start, flat state]` side by side."""
    entries = all_entries.within(allowed)
    start = np.sqrt(entries.normalized(first[:, allowed])).T
    with using_pytensor():
        with pm.Model() as model:
            amplitudes = pm.Flat(AMPLITUDES, shape=start.shape)
            q, elbos, excess, scores = _objective(entries, amplitudes)
            # q does not depend on the length of a variable's amplitudes, so a penalty holds that near 1.
            pm.Potential("objective", SHARPNESS * (elbos.sum() - (excess * excess).sum() / 4))
        elbos_at = pytensor.function([amplitudes], elbos, mode=NUMPY, trust_input=True)
        fit_at = pytensor.function([amplitudes], [q.T, elbos, scores.T], mode=NUMPY)

    def gap(mean: Floats) -> float:
        marginals, bounds, logits = fit_at(mean.reshape(start.shape))
        best, firsts = np.argmax(bounds), np.flatnonzero(np.diff(entries.owners, prepend=-1))
        weights = np.exp(logits[best] - np.maximum.reduceat(logits[best], firsts)[entries.owners])
        return float(np.abs(entries.normalized(weights[None]) - marginals[best]).max())

    history: list[Floats] = []

    def watch(mean: Floats) -> None:
        history.append(elbos_at(mean.reshape(start.shape)))

    options = {"start": {AMPLITUDES: start}, "start_sd": SHARPNESS**-0.5, "gap": gap, "watch": watch, "mode": NUMPY}
    fit, marginals = pymc_fit(model, rng, schedule, clock=clock, **options), np.zeros(first.shape)
    marginals[:, allowed], bounds, _ = fit_at(fit.mean.reshape(start.shape))
    return Climb(marginals, bounds, np.array(history).T, fit.doubt)


def _objective(entries: Entries, amplitudes: pt.TensorVariable) -> tuple[pt.TensorVariable, ...]:
    """From amplitudes [flat state, start]: q, each start's ELBO, each variable's sum of a^2 less 1, and the scores.

    ELBO = sum over entries of (the log weight times the product of q over the entry's states) - sum q log q. A
    state's score is the derivative of the first sum, whose softmax is mean field's update.
    """
    flat = len(entries.owners)
    members = sparse.csr_matrix((np.ones(flat), (entries.owners, np.arange(flat))))
    squares = amplitudes * amplitudes
    lengths = _times(members, squares)
    q = squares / lengths[entries.owners]
    log_q = pt.log(q)
    counted = entries.log_weights != 0
    expected = pt.dot(entries.log_weights[counted], pt.exp(_times(entries.states[counted], log_q)))
    return q, expected - (q * log_q).sum(axis=0), lengths - 1, pt.grad(expected.sum(), q)


def _times(matrix: sparse.csr_matrix, columns: pt.TensorVariable) -> pt.TensorVariable:
    return pytensor.sparse.structured_dot(pytensor.sparse.as_sparse_variable(matrix), columns)


def _clear_of_zeros(entries: Entries, guides: Floats, feasible: Ints) -> tuple[Bools, Floats]:
    """A set of states for each variable such that no combination has weight zero, and one start within those sets.

    ADVI's draws give every state some weight, so the ELBO is finite only within such sets. Each guide makes an offer:
    its feasible joint state, widened by every state that meets no zero, likeliest first. The best offer is taken.
    """
    zeros = entries.states[entries.log_weights == -np.inf].tocsc()
    zeros_with = np.split(zeros.indices, zeros.indptr[1:-1])
    allowed = np.zeros(guides.shape, dtype=np.bool_)
    for chosen, guide, state in zip(allowed, guides, feasible, strict=True):
        chosen[state] = True
        lacking = zeros @ ~chosen  # of each zero's states, how many are not chosen
        for s in np.argsort(-guide):
            if not chosen[s] and (lacking[zeros_with[s]] > 1).all():
                chosen[s] = True
                lacking[zeros_with[s]] -= 1
    offers = entries.normalized(np.where(allowed, np.maximum(guides, 1e-4), 0.0))
    with using_pytensor():
        _, elbos, _, _ = _objective(entries._replace(log_weights=entries.softened), pt.sqrt(offers.T + 1e-100))
        best = int(np.argmax(elbos.eval(mode=NUMPY)))
    return allowed[best], offers[best : best + 1]
