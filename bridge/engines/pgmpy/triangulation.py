"""A junction tree for pgmpy, found from the scopes alone so that its cost is known before any table is built.

pgmpy's own triangulation makes large cliques. NetworkX's takes quadratic time, and cannot give up early.
"""

import heapq
import math
from collections.abc import Iterable, Sequence

from bridge.core.errors import TooLarge
from bridge.core.limits import Limits
from bridge.models.spec import Discrete

Clique = tuple[int, ...]

#: A variable with one state that the methods add to every network. Its marginal, before normalizing, is Z.
ROOT = -1

#: Seconds that a pgmpy method may be expected to take by default. It is lower than for `exact`, which it checks.
TIME_LIMIT = 60.0

#: pgmpy's products are calls of `numpy.einsum`, which takes no more axes than this.
MOST_AXES = 50

ADVICE = 'Try method="exact", or raise memory_limit or time_limit.'


def require_room(method: str, seconds: float, memory: float, limits: Limits) -> None:
    """Refuse a job that is expected to pass either limit."""
    limits.require_time(seconds, f"In pgmpy, {method} needs", ADVICE, TIME_LIMIT)
    limits.require_memory(memory, f"In pgmpy, the tables of {method}", ADVICE)


def cliques_of(sizes: dict[int, int], scopes: Iterable[Sequence[int]]) -> dict[int, Clique]:
    """Eliminate the variables in `sizes`, each time the one that adds the fewest edges (the min-fill rule).

    Returns, in that order, each variable's clique: itself and then its neighbours at the time. Other variables of
    the scopes count as observed.
    """
    graph: dict[int, set[int]] = {v: set() for v in sizes}
    for scope in scopes:
        members = [v for v in scope if v in sizes]
        for v in members:
            graph[v].update(u for u in members if u != v)

    def cost(v: int) -> tuple[float, float]:
        neighbours = graph[v]
        if len(neighbours) >= MOST_AXES:
            return math.inf, len(neighbours)
        added = sum(len(neighbours - graph[u]) - 1 for u in neighbours)
        return added, math.prod(sizes[u] for u in neighbours) * sizes[v]

    costs = {v: cost(v) for v in graph}
    queue = sorted((each, v) for v, each in costs.items())
    cliques: dict[int, Clique] = {}
    while queue:
        queued, v = heapq.heappop(queue)
        if v in cliques or queued != costs[v]:
            continue
        neighbours = graph.pop(v)
        if len(neighbours) >= MOST_AXES:
            raise TooLarge(f'This model needs a table over more than {MOST_AXES} variables. Try method="gibbs".')
        cliques[v] = (v, *sorted(neighbours))
        for u in neighbours:
            graph[u] |= neighbours
            graph[u] -= {u, v}
        for u in neighbours:
            costs[u] = cost(u)
            heapq.heappush(queue, (costs[u], u))
    return cliques


class Layout:
    """The junction tree: a clique for each unobserved variable, and the clique of ROOT, which joins the parts."""

    def __init__(self, problem: Discrete, evidence: dict[int, int]) -> None:
        sizes = {v: size for v, size in enumerate(problem.variables.sizes.tolist()) if v not in evidence}
        self.scopes = [*problem.scopes, *(measurement.parents for measurement in problem.measurements)]
        found = cliques_of(sizes, self.scopes)
        self.cliques = [clique if len(clique) > 1 else (*clique, ROOT) for clique in found.values()] + [(ROOT,)]
        self.rank = {clique[0]: rank for rank, clique in enumerate(self.cliques)}
        self.shapes = {clique: [sizes.get(v, 1) for v in clique] for clique in self.cliques}
        self.edges = [(self.home(clique[1:]), clique) for clique in reversed(self.cliques[:-1])]

    def home(self, scope: Sequence[int]) -> Clique:
        """The clique of the first of these variables to be eliminated, which holds the others too."""
        return self.cliques[min((self.rank[v] for v in scope if v in self.rank), default=-1)]

    def entries(self, clique: Clique) -> float:
        return math.prod(map(float, self.shapes[clique]))
