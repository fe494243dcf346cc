"""Finding a network's arrows, by a search over the orders of its variables.

Given an order, each variable greedily takes its parents from those before it. A move turns one arrow round, by putting
its child before its parent, after which the variables between them choose again. This is the "tuck" of Lam, Andrews
and Ramsey (2022). Unlike a search that changes one arrow at a time, it seldom sticks at an arrow that points wrongly.
"""

import math
import time
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from bridge.learning.network.score import Score, members

Arrow = tuple[int, int]

#: Scores that differ by less than this are equal, as those of graphs with the same independences are.
TIE = 1e-6

#: A climb ends after this many passes over the arrows without a gain. Those passes wander among equal graphs.
PATIENCE = 2

#: A common effect must gain this much log likelihood for each parameter. On a resample, chance gains 1.
HINT = 1.25

#: Unless the search is bold, this many of the parameters pay as in BIC. Among more of them, chance evens out.
DEAR_PARAMETERS = 3


class Rules(NamedTuple):
    """For each variable, the sets of parents that it must have and must not have."""

    required: Sequence[int]
    forbidden: Sequence[int]


class Choice(NamedTuple):
    score: float
    parents: int


class Search:
    """`order` is the best found so far, and `families` has each variable's parents under it.

    No move begins after the `deadline`, which is a reading of `time.monotonic`.
    """

    def __init__(
        self, score: Score, rules: Rules, rng: np.random.Generator, deadline: float, order: Sequence[int] = ()
    ) -> None:
        self.score, self.rules, self.rng, self.deadline = score, rules, rng, deadline
        self.variables = range(len(score.sizes))
        self.offers: list[dict[int, tuple[float, list[int]]]] = [{} for _ in self.variables]
        self.trimmed: list[dict[int, Choice]] = [{} for _ in self.variables]
        self.order = list(order) or self._order_of_best_tree()
        self.families = self._chosen(self.order, 0)

    @property
    def parents(self) -> list[list[int]]:
        return [list(members(self.families[v].parents)) for v in self.variables]

    def run(self, restarts: int) -> None:
        """Climb, then restart so often round one variable after another, and climb again."""
        self._climb()
        if restarts:
            for centre in np.resize(self.rng.permutation(len(self.order)), restarts).tolist():
                self._restart(centre)
            self._climb()

    def _climb(self, among: int = -1, patience: int = PATIENCE) -> None:
        """Try to turn each arrow within a set of variables, until that gains nothing."""
        idle = 0
        while idle < patience:
            arrows = [(u, v) for v in members(among & 2 ** len(self.order) - 1) for u in self._free_parents(v, among)]
            gain = sum(self._turn(*arrows[k]) for k in self.rng.permutation(len(arrows)).tolist())
            idle = 0 if gain > TIE else idle + 1

    def _restart(self, centre: int) -> None:
        """Turn two arrows of one variable whatever that costs, climb among its neighbours, and keep the better."""
        if time.monotonic() > self.deadline:
            return
        order, families = self.order, self.families
        children = [v for v in self.variables if families[v].parents >> centre & 1]
        arrows = [(u, centre) for u in members(families[centre].parents)] + [(centre, v) for v in children]
        near = 0
        for v in (centre, *children):
            near |= families[v].parents | 1 << v
        gain = sum(self._turn(*arrows[k], most_loss=math.inf) for k in self.rng.permutation(len(arrows))[:2].tolist())
        turned = self.families
        self._climb(near, patience=1)
        if gain + sum(self.families[v].score - turned[v].score for v in self.variables) < -TIE:
            self.order, self.families = order, families

    def widen(self, most_entries: Sequence[float], boldly: bool) -> None:
        """Add arrows whose effect is much the same in every row, from earlier variables, up to these sizes of table.

        The score misses those once a table is large, since it charges for an effect of their own in each row.
        """
        dearer = 0.0 if boldly else max(0.0, math.log(self.score.cases) / 2 - HINT)
        sizes, allowed = np.array(self.score.sizes), np.zeros(len(self.order), dtype=bool)
        for v in self.order:
            score, parents = self.families[v]
            shares = np.minimum(self.score.shares, self.score.shares[v])
            for added in count():
                open_to = allowed & (sizes * _entries([v, *members(parents)], self.score.sizes) <= most_entries[v])
                open_to[list(members(parents | self.rules.forbidden[v]))] = False
                if not open_to.any():
                    break
                parameters = (sizes - 1) * (sizes[v] - 1)
                gains = self.score.common_gains(v, parents) * shares - HINT * parameters
                gains -= dearer * np.minimum(parameters, DEAR_PARAMETERS)
                best = int(np.where(open_to, gains, -np.inf).argmax())
                if gains[best] <= added:  # each further arrow must gain more, since it is the best of many
                    break
                parents |= 1 << best
            self.families[v], allowed[v] = Choice(score, parents), True

    def thin(self, most_entries: float) -> int:
        """Drop weak arrows until exact inference needs no more table entries than this. Returns how many."""
        sizes, dropped = self.score.sizes, 0
        while sum(entries := [_entries(each, sizes) for each in cliques(self.parents, sizes)]) > most_entries:
            largest = sum(1 << v for v in cliques(self.parents, sizes)[int(np.argmax(entries))])
            arrows = [(u, v) for v in self.variables for u in self._free_parents(v) if largest & (1 << u | 1 << v)]
            # A forest is as cheap as a network with any arrows can be.
            arrows = [(u, v) for u, v in arrows if self.families[v].parents.bit_count() > 1]
            if not arrows:
                break
            u, v = min(arrows, key=lambda arrow: self._loss(*arrow))
            self.families[v] = self._family(v, self.families[v].parents ^ 1 << u)
            dropped += 1
        return dropped

    def _loss(self, parent: int, child: int) -> float:
        parents = self.families[child].parents
        return self._family(child, parents).score - self._family(child, parents ^ 1 << parent).score

    def _free_parents(self, variable: int, among: int = -1) -> list[int]:
        return list(members(self.families[variable].parents & among & ~self.rules.required[variable]))

    def _turn(self, parent: int, child: int, *, most_loss: float = TIE) -> float:
        """Move the child, with its ancestors, before the parent. Returns the gain, which is 0 if it was undone."""
        if not self.families[child].parents >> parent & 1 or time.monotonic() > self.deadline:
            return 0.0
        first, last = self.order.index(parent), self.order.index(child) + 1
        ancestors = 1 << child
        for v in reversed(self.order[first + 1 : last]):
            if ancestors >> v & 1:
                ancestors |= self.families[v].parents
        ancestors &= ~(1 << parent)
        moved = sorted(self.order[first:last], key=lambda v: not ancestors >> v & 1)
        if any(self.rules.required[v] >> parent & 1 for v in moved if ancestors >> v & 1):
            return 0.0
        chosen = self._chosen(moved, sum(1 << v for v in self.order[:first]))
        gain = sum(family.score - self.families[v].score for v, family in chosen.items())
        if gain < -most_loss:
            return 0.0
        self.order, self.families = [*self.order[:first], *moved, *self.order[last:]], self.families | chosen
        return gain

    def _chosen(self, order: Sequence[int], earlier: int) -> dict[int, Choice]:
        """Each variable adds the best earlier parent while one helps, and then drops those that no longer do."""
        families = {}
        for v in order:
            allowed, parents = earlier & ~self.rules.forbidden[v], self.rules.required[v]
            while best := next((each for each in self._offers(v, parents)[1] if each & allowed), 0):
                parents |= best
            if parents not in self.trimmed[v]:
                self.trimmed[v][parents] = self._trimmed(v, parents)
            families[v] = self.trimmed[v][parents]
            earlier |= 1 << v
        return families

    def _trimmed(self, variable: int, parents: int) -> Choice:
        family = self._family(variable, parents)
        free = members(parents & ~self.rules.required[variable])
        best = max((self._family(variable, parents ^ 1 << u) for u in free), default=family)
        return self._trimmed(variable, best.parents) if best.score > family.score else family

    def _family(self, variable: int, parents: int) -> Choice:
        return Choice(self._offers(variable, parents)[0], parents)

    def _offers(self, variable: int, parents: int) -> tuple[float, list[int]]:
        """The score with these parents, and the further parents that would raise it, as sets of one, best first."""
        if parents not in self.offers[variable]:
            scores = self.score.with_each(variable, parents)
            better = np.flatnonzero(scores > scores[variable] + TIE)
            ranked = better[np.argsort(-scores[better])].tolist()
            self.offers[variable][parents] = float(scores[variable]), [1 << u for u in ranked]
        return self.offers[variable][parents]

    def _order_of_best_tree(self) -> list[int]:
        """The order in which the best tree (Chow and Liu) grows from a random root, as far as the rules allow.

        A variable comes late if it may not be a parent of others.
        """
        scores = np.array([self.score.with_each(v, 0) for v in self.variables])
        gains, links = scores - scores.diagonal()[:, None], self.rng.random(len(scores)) * TIE
        order, placed = list[int](), 0
        for _ in self.variables:
            ready = [v for v in self.variables if not (placed >> v & 1 or self.rules.required[v] & ~placed)]
            barred = dict.fromkeys(ready, 0)
            for child in ready:
                for v in members(self.rules.forbidden[child] & ~placed):
                    barred[v] = barred.get(v, 0) + 1
            order.append(max(ready, key=lambda v: (-barred[v], links[v])))
            links, placed = np.maximum(links, gains[order[-1]]), placed | 1 << order[-1]
        return order


def cliques(parents: Sequence[Sequence[int]], sizes: Sequence[int]) -> list[list[int]]:
    """The scopes of the tables that exact inference makes, if it always sums out the cheapest variable next."""
    near = {v: {v} for v in range(len(sizes))}
    for v, sources in enumerate(parents):
        for u in (v, *sources):
            near[u].update((v, *sources))
    costs, found = {v: _entries(list(near[v]), sizes) for v in near}, []
    while costs:
        v = min(costs, key=costs.__getitem__)
        found.append(sorted(near[v]))
        del costs[v]
        for u in near[v] - {v}:
            near[u] = (near[u] | near[v]) - {v}
            costs[u] = _entries(list(near[u]), sizes)
    return found


def _entries(scope: Sequence[int], sizes: Sequence[int]) -> int:
    return math.prod(sizes[v] for v in scope)
