"""Frequencies and diagnostics for every state of each variable, and every joint state of each table's variables.

State numbers have no order, so each such event is judged by its indicator. A network has thousands, too many for
ArviZ. Batch means screen them all, and ArviZ measures the ones that look worst.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import FEWEST_DRAWS, Diagnostics, diagnose, half_width
from bridge.answers.sampled import in_words
from bridge.answers.traces import Draws
from bridge.core.arrays import Bools, Floats, Ints, starts_of
from bridge.core.jit import compiled
from bridge.core.limits import DEFAULT_LIMITS
from bridge.core.names import Name
from bridge.models.spec import Discrete

BATCHES = 256

#: The diagnostics keep about this many bytes for each event.
BYTES_PER_EVENT = 120

#: How many events ArviZ measures for each of three reasons: a large error, a small ESS, chains that differ.
WATCHED = 6

#: An event's own ESS is believed once it amounts to this many independent visits.
WELL_VISITED = 25

#: With more states than this, no single state shows that a chain stays within one part of them. Sets of states do.
MANY_STATES = 32

#: How many pieces of a run are compared, to find the set of states that it is slowest to enter and leave.
PIECES = 16


class Layout(NamedTuple):
    """Scope s has the variables `members[scope_starts[s]:scope_starts[s + 1]]`.

    Its joint states, the last variable fastest, are numbered from `entry_starts[s]`.
    """

    sizes: Ints
    members: Ints
    scope_starts: Ints
    entry_starts: Ints


def layout_of(sizes: Ints, scopes: Sequence[Sequence[int]]) -> Layout:
    """No scope may be empty."""
    members, starts = np.fromiter(chain.from_iterable(scopes), np.int64), starts_of(list(map(len, scopes)))
    return Layout(sizes, members, starts, starts_of(np.multiply.reduceat(sizes[members], starts[:-1])))


class Events:
    """The events of a problem: the states of all its variables, and then the joint states of its scopes.

    A scope is cut down to the variables that the evidence leaves open, and is listed once. `tested` leaves out the
    events that the evidence settles.
    """

    def __init__(self, problem: Discrete) -> None:
        self.variables = variables = problem.variables
        is_open = (variables.sizes > 1).tolist()
        for v in problem.observed:
            is_open[v] = False
        linked = chain(problem.scopes, (measurement.parents for measurement in problem.measurements))
        cut = dict.fromkeys(tuple(sorted(v for v in scope if is_open[v])) for scope in linked)
        self.scopes = [(v,) for v in range(len(variables))] + [scope for scope in cut if len(scope) > 1]
        self.layout = layout_of(variables.sizes, self.scopes)
        count = int(self.layout.entry_starts[-1])
        DEFAULT_LIMITS.require_memory(
            BYTES_PER_EVENT * count, f"The diagnostics of {count:,} events", 'Use method="exact".'
        )
        self.tested: Bools = np.ones(count, dtype=np.bool_)
        self.tested[: variables.starts[-1]] = np.repeat(is_open, variables.sizes)
        ruled_out = {found.variable: found.log_likelihood == -np.inf for found in problem.findings}
        for s, scope in enumerate(self.scopes):
            for axis, v in enumerate(scope):
                if v in ruled_out:
                    np.moveaxis(self.table(self.tested, s), axis, 0)[ruled_out[v]] = False

    def table(self, flat: Draws, s: int) -> Draws:
        """A view of scope s's part of an array over all events, with an axis for each variable."""
        starts = self.layout.entry_starts
        return flat[starts[s] : starts[s + 1]].reshape(self.variables.sizes[list(self.scopes[s])])

    def states(self, event: int) -> list[tuple[int, int]]:
        """The variables of an event, each with its state."""
        s = int(np.searchsorted(self.layout.entry_starts, event, side="right")) - 1
        states = np.unravel_index(event - self.layout.entry_starts[s], self.variables.sizes[list(self.scopes[s])])
        return list(zip(self.scopes[s], map(int, states), strict=True))

    def named(self, event: int) -> dict[Name, Name]:
        return {self.variables.names[v]: self.variables.states[v][state] for v, state in self.states(event)}

    def describe(self, event: int) -> str:
        """Such as "rain = yes, grass = wet"."""
        return ", ".join(in_words(self.variables, v, state) for v, state in self.states(event))

    def label(self, event: int) -> str:
        return f"P({self.describe(event)})"

    def indicator(self, draws: Draws, event: int) -> Bools:
        """Whether each draw of `draws[variable, ...]` lies in the event."""
        return np.logical_and.reduce([draws[v] == state for v, state in self.states(event)])

    def screen(self, draws: Draws) -> tuple[Floats, Floats, Floats]:
        """For each event: its frequency, its ESS by batch means, and the variance of its frequency by half chain."""
        _, chains, count = draws.shape
        batches = min(max(BATCHES // (2 * chains), 1), count // 2)
        length = count // 2 // max(batches, 1)
        counts, batched, batch_squares, half_squares = _tally(self.layout, draws, batches, length)
        frequencies = counts / (chains * count)
        if count < FEWEST_DRAWS:
            return frequencies, np.full(len(counts), float(chains)), np.zeros(len(counts))

        def variance(squares: Floats, parts: int) -> Floats:
            return np.maximum(squares - batched**2 / parts, 0) / (parts - 1)

        if_independent = length * frequencies * (1 - frequencies)
        slowdown = variance(batch_squares, 2 * chains * batches) / np.where(if_independent > 0, if_independent, 1)
        between = variance(half_squares, 2 * chains) / (batches * length) ** 2
        return frequencies, chains * count / np.maximum(slowdown, 1), between

    def estimate(self, draws: Draws) -> tuple[Floats, Diagnostics]:
        """The frequency and the diagnostics of every event. R-hat is given as 1 for those that ArviZ did not see."""
        frequencies, ess, between = self.screen(draws)
        variances = frequencies * (1 - frequencies)
        r_hat, moving = np.ones(len(ess)), np.flatnonzero(self.tested & (variances > 0))
        if len(moving):
            scores = np.array([variances / ess, -ess, between / np.where(variances > 0, variances, 1)])[:, moving]
            watched = moving[np.unique(np.argsort(-scores, kind="stable")[:, :WATCHED])]
            measured = diagnose(np.array([self.indicator(draws, event) for event in watched]))
            # Batch means miss correlations that outlast a batch, and no event is worse than the worst that ArviZ saw.
            ess[moving] *= min(np.median(measured.ess / ess[watched]), 1)
            widest = (variances[watched] / measured.ess).max()
            ess = np.maximum(ess, np.maximum(variances / widest, measured.ess.min()))
            ess[watched], r_hat[watched] = measured.ess, measured.r_hat
            # An event that is seldom seen, or never, is taken to be as slow as the slowest common one.
            common = ess * np.minimum(frequencies, 1 - frequencies) >= WELL_VISITED
            ess[~common] = np.minimum(ess[~common], ess[common if common.any() else moving].min())
        return frequencies, Diagnostics(r_hat, ess, np.sqrt(variances / ess))


class Frequencies(NamedTuple):
    """`values` and `diagnostics` cover each event, and then the slowest set of states of each variable in `large`."""

    events: Events
    values: Floats
    diagnostics: Diagnostics
    large: list[int]

    @property
    def half_width(self) -> float:
        tested = np.append(self.events.tested, np.ones(len(self.large), np.bool_))
        return half_width(self.values[tested], self.diagnostics.ess[tested])

    def doubt(self, advice: str) -> str | None:
        return self.diagnostics.doubt(self.label, advice) if self.events.tested.any() else None

    def label(self, quantity: int) -> str:
        if quantity < len(self.events.tested):
            return self.events.label(quantity)
        return (
            f"the whole distribution of {self.events.variables.names[self.large[quantity - len(self.events.tested)]]}"
        )

    def named(self, quantity: int) -> dict[Name, Name]:
        """The event, or for a set of states the variable's most frequent one."""
        if quantity >= len(self.events.tested):
            span = self.events.variables.span(self.large[quantity - len(self.events.tested)])
            quantity = span.start + int(self.values[span].argmax())
        return self.events.named(quantity)


def frequencies_of(events: Events, draws: Draws) -> Frequencies:
    values, diagnostics = events.estimate(draws)
    variables, half = events.variables, draws.shape[2] // 2
    seen = np.add.reduceat(values[: variables.starts[-1]] > 0, variables.starts[:-1], dtype=np.int64)
    candidates = np.flatnonzero(seen > MANY_STATES).tolist() if half >= PIECES * FEWEST_DRAWS else []
    if not candidates:
        return Frequencies(events, values, diagnostics, [])
    # Each set is chosen on the first half of the run, and measured on the second.
    found = {v: _slowest_set(draws[v, :, :half], variables.sizes[v]) for v in candidates}
    large = sorted(found, key=lambda v: -found[v][0])[: WATCHED // 2]
    indicators = np.array([found[v][1][draws[v, :, half:]] for v in large])
    r_hat, ess, mcse = diagnose(indicators)
    of_sets = Diagnostics(r_hat, 2 * ess, mcse / np.sqrt(2))
    return Frequencies(events, np.append(values, indicators.mean(axis=(1, 2))), diagnostics.joined(of_sets), large)


def _slowest_set(states: Draws, size: int) -> tuple[float, Bools]:
    """How far pieces of the run differ, and the states on one side of the main axis along which they do."""
    counts = np.array([np.bincount(piece, minlength=size) for piece in np.array_split(states.ravel(), PIECES)])
    expected = counts.mean(axis=0)
    _, lengths, axes = np.linalg.svd((counts - expected) / np.sqrt(np.maximum(expected, 1e-9)), full_matrices=False)
    return float(lengths[0] / (np.sqrt(PIECES) + np.sqrt(np.count_nonzero(expected)))), axes[0] > 0


def _tally_work(layout: Layout, draws: Draws, batches: int, length: int) -> float:
    return float(draws[0].size * len(layout.members) / 2 + 2 * batches * draws.shape[1] * layout.entry_starts[-1])


@compiled(work=_tally_work)
def _tally(layout: Layout, draws: Draws, batches: int, length: int) -> Floats:
    """[4, event]: sums over `draws[variable, chain, draw]`, for the variance of batch means.

    Each chain ends in two halves, of `batches` batches of `length` draws each. The rows are each event's count in
    all draws, its count in the batches, and the sums of its squared counts by batch and by half.
    """
    _, chains, count = draws.shape
    sums = np.zeros((4, layout.entry_starts[-1]))
    counts, batched, batch_squares, half_squares = sums[0], sums[1], sums[2], sums[3]
    in_batch, in_half = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int64)
    entries, spare = np.empty(count, np.int64), count - 2 * batches * length
    for s in range(len(layout.entry_starts) - 1):
        first, end = layout.entry_starts[s], layout.entry_starts[s + 1]
        for c in range(chains):
            entries[:] = 0
            for at in range(layout.scope_starts[s], layout.scope_starts[s + 1]):
                size, states = layout.sizes[layout.members[at]], draws[layout.members[at], c]
                for t in range(count):
                    entries[t] = entries[t] * size + states[t]
            for t in range(spare):
                counts[first + entries[t]] += 1
            for batch in range(2 * batches):
                in_scope, squares, half = in_batch[first:end], batch_squares[first:end], in_half[first:end]
                for entry in entries[spare + batch * length : spare + (batch + 1) * length]:
                    in_scope[entry] += 1
                for entry in range(end - first):
                    squares[entry] += in_scope[entry] * in_scope[entry]
                    half[entry] += in_scope[entry]
                    in_scope[entry] = 0
                if (batch + 1) % batches == 0:
                    for entry in range(first, end):
                        counts[entry] += in_half[entry]
                        batched[entry] += in_half[entry]
                        half_squares[entry] += in_half[entry] ** 2
                        in_half[entry] = 0
    return sums
