"""Frequencies and diagnostics for every state of each variable, and every joint state of each factor's scope.

State numbers have no order, so each such event is judged by its indicator. A network has thousands, too many for
ArviZ. Batch means screen them all, and ArviZ measures the ones that look worst.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.convergence import FEWEST_DRAWS, Diagnostics, diagnose
from bridge.answers.tally import COUNT, tally
from bridge.core.arrays import Bools, Floats, Ints
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.terms import with_own_terms
from bridge.models.variables import Steps, Variables

#: [variable, chain, draw]: positions among the states of the graph's posterior, in a small integer type.
Draws = NDArray[Any]

BATCHES = 256

#: How many events ArviZ measures for each of three reasons: a large error, a small ESS, chains that differ.
WATCHED = 6

#: An event's own ESS is believed once it amounts to this many independent visits.
WELL_VISITED = 25


def in_words(variables: Variables, v: int, position: int) -> str:
    """Such as "rain = yes", or "step 4 = sunny"."""
    return f"{'step ' if isinstance(variables, Steps) else ''}{variables.names[v]} = {variables.states[v][position]}"


@dataclass(frozen=True, eq=False)
class Events:
    """The events of a graph's posterior: its flat states, and then the entries of its tables."""

    graph: FactorGraph

    @cached_property
    def terms(self) -> Factors:
        factors = self.graph.posterior.factors
        return with_own_terms(factors, np.zeros(factors.state_starts[-1]))

    @cached_property
    def tested(self) -> Bools:
        """Leaves out events that are certain or impossible, and the factors of one variable, which repeat it."""
        wanted = np.diff(self.terms.scope_starts) > 1
        wanted[self.graph.posterior.free] = True
        return np.repeat(wanted, np.diff(self.terms.table_starts)) & (self.terms.log_tables > -np.inf)

    def states(self, event: int) -> list[tuple[int, int]]:
        """The variables of an event, each with its state."""
        terms = self.terms
        term = np.searchsorted(terms.table_starts, event, side="right") - 1
        scope = terms.scopes[terms.scope_starts[term] : terms.scope_starts[term + 1]]
        states = np.unravel_index(event - terms.table_starts[term], terms.sizes[scope])
        return list(zip(scope.tolist(), map(int, states), strict=True))

    def label(self, event: int) -> str:
        return f"P({self.describe(event)})"

    def describe(self, event: int) -> str:
        """Such as "rain = yes, grass = wet"."""
        variables, kept = self.graph.variables, self.graph.posterior.kept
        positions = [(v, kept[self.terms.state_starts[v] + s] - variables.starts[v]) for v, s in self.states(event)]
        return ", ".join(in_words(variables, v, position) for v, position in positions)

    def impossible_in(self, draws: Draws) -> int | None:
        """An event of weight zero that some draw falls in, if there is one."""
        zeros = self.terms.log_tables == -np.inf
        seen = np.flatnonzero(zeros & (tally(self.terms, draws, 0, 0)[COUNT] > 0) if zeros.any() else zeros)
        return int(seen[0]) if len(seen) else None

    def diagnose(self, draws: Draws, events: Ints) -> Diagnostics:
        """ArviZ's diagnostics of the indicators of a few events."""
        indicators = np.ones((len(events), *draws.shape[1:]), dtype=np.bool_)
        for indicator, event in zip(indicators, events, strict=True):
            for v, state in self.states(event):
                indicator &= draws[v] == state
        return diagnose(indicators)

    def screen(self, draws: Draws) -> tuple[Floats, Floats, Floats]:
        """For each event: its frequency, its ESS by batch means, and the variance of its frequency by half chain."""
        _, chains, count = draws.shape
        batches = min(max(BATCHES // (2 * chains), 1), count // 2)
        length = count // 2 // max(batches, 1)
        counts, batched, batch_squares, half_squares = tally(self.terms, draws, batches, length)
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
            measured = self.diagnose(draws, watched)
            # Batch means miss correlations that outlast a batch, and no event is worse than the worst that ArviZ saw.
            ess[moving] *= min(np.median(measured.ess / ess[watched]), 1)
            widest = (variances[watched] / measured.ess).max()
            ess = np.maximum(ess, np.maximum(variances / widest, measured.ess.min()))
            ess[watched], r_hat[watched] = measured.ess, measured.r_hat
            # An event that is seldom seen, or never, is taken to be as slow as the slowest common one.
            common = ess * np.minimum(frequencies, 1 - frequencies) >= WELL_VISITED
            ess[~common] = np.minimum(ess[~common], ess[common if common.any() else moving].min())
        return frequencies, Diagnostics(r_hat, ess, np.sqrt(variances / ess))
