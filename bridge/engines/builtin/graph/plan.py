"""The elimination plan: an order, and a way to run it within the memory limit. Nothing large is allocated here.

The search for an order is quick when the first one is cheap to run, and longer when it is costly. Its effort is
counted, not timed, so the same model always gets the same order.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.display import Displayed
from bridge.core.errors import TooLarge
from bridge.core.limits import DEFAULT_LIMITS, TIME_LIMIT, Limits, in_bytes, in_seconds
from bridge.core.names import Name, Names
from bridge.engines.builtin.kernels.buckets import Tree, postorder, tree_of
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.ordering import WIDEST, min_fill
from bridge.engines.builtin.kernels.workspace import Layout, bytes_needed, layout_of

# A rough cost model, for both passes on one core.
SECONDS_PER_WORK = 2e-9
SECONDS_PER_TABLE = 1e-7
SECONDS_PER_SLICE = 1e-4

# The share of the memory limit that tables may fill. The rest is for the planner, threads and the allocator.
TABLE_SHARE = 0.9

# Fresh memory is slow to touch, so a plan that needs more bytes than this is made leaner where that costs little.
LEAN_MEMORY = 2**31

# The search for an order may take this share of the work that the order costs, up to MOST_EFFORT. Work is in the
# units of `Tree.work`, of which a core does about a billion in two seconds.
SEARCH_SHARE = 0.15
MOST_EFFORT = 1e9
MIN_WORK_FOR_SWEEP = 2e8
MAX_WORK_FOR_SEARCH = 1e17  # no search brings a costlier order within reach

ADVICE = 'Try method="gibbs" or method="loopy", or fewer targets.'


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Displayed):
    """How exact inference would run, and what it would cost.

    Where the messages do not all fit in memory, some are computed twice (`layout`). If that is not enough, the
    model is solved once for each joint state of a few variables (`cutset`), and those slices are summed.
    That is not done for a plan with `last` variables, which are maximized once the others are summed out.
    """

    names: Names
    factors: Factors
    tree: Tree
    layout: Layout
    memory: int  # bytes, for one slice at a time
    cutset: tuple[int, ...] = ()
    runs: int = 1
    memory_limit: float = math.inf
    time_limit: float = TIME_LIMIT
    last: Bools | None = None

    @property
    def order(self) -> tuple[Name, ...]:
        """The variables in the order they are summed out. Those that the evidence settles are left out."""
        return tuple(self.names[v] for v in self.tree.order.tolist() if self.tree.sizes[v] > 1)

    @property
    def conditioned(self) -> tuple[Name, ...]:
        return tuple(self.names[v] for v in self.cutset)

    @property
    def slices(self) -> int:
        return math.prod(int(self.factors.sizes[v]) for v in self.cutset)

    @property
    def width(self) -> int:
        """The most variables in any message."""
        return int(np.diff(self.tree.clique_starts).max()) - 1

    @property
    def work(self) -> float:
        """Table entries read or written, over one pass towards the roots in every slice."""
        return self.tree.work * self.slices * self.runs

    @property
    def seconds(self) -> float:
        """An estimate, good to a factor of about three."""
        repeats = 1.3 if len(self.layout.segment_starts) > 2 else 1.0
        overhead = len(self.tree.inputs) * SECONDS_PER_TABLE + bool(self.cutset) * SECONDS_PER_SLICE
        return repeats * self.work * SECONDS_PER_WORK + self.slices * self.runs * overhead

    @property
    def fits(self) -> bool:
        return self.memory <= TABLE_SHARE * self.memory_limit

    @property
    def refusal(self) -> str | None:
        """Why `infer` would raise TooLarge, or None."""
        if not self.fits:
            return (
                f"Exact inference needs {in_bytes(self.memory / TABLE_SHARE)} (a table over {self.width} variables); "
                f"the limit is {in_bytes(self.memory_limit)}, and working within it would take more than "
                f"{in_seconds(self.time_limit)}. {ADVICE} Or raise memory_limit or time_limit."
            )
        if self.seconds > self.time_limit:
            return (
                f"Exact inference needs about {in_seconds(self.seconds)} and {in_bytes(self.memory)} (a table over "
                f"{self.width} variables); the limit is {in_seconds(self.time_limit)}. {ADVICE} Or raise time_limit."
            )
        return None

    def __repr__(self) -> str:
        return f"<Plan of width {self.width}: {in_bytes(self.memory)}, about {in_seconds(self.seconds)}>"


def found(tree: Tree | None) -> Tree:
    """The tree, if the search found one."""
    if tree is None:
        raise TooLarge(
            f"Exact inference needs a table over more than {WIDEST} variables ({in_bytes(8 * 2.0**WIDEST)} or more) "
            f"in every order tried, which is past any limit on memory or time. {ADVICE}"
        )
    return tree


def plan_of(
    names: Names,
    factors: Factors,
    tree: Tree | None,
    *,
    runs: int = 1,
    last: Bools | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Plan:
    """Fit a tree to the limits. Where that fails, the plan is the plain one, and its `refusal` says why."""
    tree = found(tree)
    layout = layout_of(tree)
    needed = bytes_needed(factors, tree, layout)
    memory, seconds = limits.memory_allowed(needed / TABLE_SHARE), limits.time_allowed()
    plain = Plan(names, factors, tree, layout, needed, (), runs, memory, seconds, last)
    if min(plain.memory, memory) > LEAN_MEMORY:
        lean = _fitted(replace(plain, memory_limit=LEAN_MEMORY, time_limit=min(seconds, 1.5 * plain.seconds)))
        if lean:
            return replace(lean, memory_limit=memory, time_limit=seconds)
    return _fitted(plain) or plain


def _fitted(plan: Plan) -> Plan | None:
    """Trade time for memory until the plan is within both its limits, if it can be."""
    while not plan.fits and plan.seconds <= plan.time_limit:
        plan = _recomputing(plan)
        if plan.fits or plan.width == 0 or plan.last is not None:
            break
        plan = _conditioning(plan)
    return plan if plan.fits and plan.seconds <= plan.time_limit else None


def _on_tree(plan: Plan, tree: Tree, segments: int = 1) -> Plan:
    layout = layout_of(tree, segments)
    return replace(plan, tree=tree, layout=layout, memory=bytes_needed(plan.factors, tree, layout))


def _recomputing(plan: Plan) -> Plan:
    """With the fewest segments that fit, or else those that need the least memory."""
    tree = found(tree_of(plan.factors, plan.tree.sizes, plan.tree.order[postorder(plan.tree.parents)]))
    options = [_on_tree(plan, tree, int(1.5**step)) for step in range(1, 16)]
    return next((option for option in options if option.fits), min(options, key=lambda option: option.memory))


def _conditioning(plan: Plan) -> Plan:
    """With one more variable in the cutset: the one whose removal shrinks the messages most, for its states."""
    tree = plan.tree
    shares = np.repeat(tree.messages, np.diff(tree.clique_starts))
    shares[tree.clique_starts[:-1]] = 0
    held = np.bincount(tree.cliques, shares, len(tree.sizes))
    left = tree.messages.sum() - held * (1 - 1 / tree.sizes)
    variable = int(np.argmin(np.where(held > 0, np.log(left / tree.messages.sum()) / np.log(tree.sizes + 1e-9), 0)))
    sizes = tree.sizes.copy()
    sizes[variable] = 1
    tree = found(tree_of(plan.factors, sizes, tree.order))
    tree = _improved(plan.factors, tree, plan.runs * plan.slices, MOST_EFFORT / 40)
    return replace(_on_tree(plan, tree), cutset=(*plan.cutset, variable))


def best_tree(factors: Factors, sizes: Ints, runs: int = 1, last: Bools | None = None) -> Tree | None:
    """The cheapest tree found in a share of the time that its `runs` would take. None if all are too wide.

    The variables that are marked `last` are eliminated after all the others.
    """
    best = _greedy(factors, sizes, sizes.astype(np.float64), last)
    if best is None or runs * best.work > MIN_WORK_FOR_SWEEP:
        order = _sweep(factors)
        if last is not None:
            order = order[np.argsort(last[order], kind="stable")]
        best = _cheaper(best, tree_of(factors, sizes, order))
    return (
        best if best is None or best.work > MAX_WORK_FOR_SEARCH else _improved(factors, best, runs, MOST_EFFORT, last)
    )


def _improved(factors: Factors, best: Tree, runs: int, most_effort: float, last: Bools | None = None) -> Tree:
    """Try min-fill again and again, with noise on the weights that it gives the variables."""
    count = len(best.order)
    trial = 300 * count + 5e4  # a lower bound, which settles small models at once
    if SEARCH_SHARE * runs * best.work < trial:
        return best
    trial += 15 * float(np.square(np.diff(best.clique_starts)).sum())
    rng, spent = np.random.default_rng(0), trial
    while spent < min(most_effort, SEARCH_SHARE * runs * best.work):
        weights = best.sizes ** rng.uniform(0.7, 1.5) * np.exp(rng.uniform(0.02, 0.3) * rng.standard_normal(count))
        best = _cheaper(best, _greedy(factors, best.sizes, weights, last)) or best
        spent += trial
    return best


def _greedy(factors: Factors, sizes: Ints, weights: Floats, last: Bools | None) -> Tree | None:
    order = min_fill(factors, sizes, weights, last)
    return None if order is None else tree_of(factors, sizes, order)


def _cheaper(one: Tree | None, other: Tree | None) -> Tree | None:
    return other if one is None or (other is not None and other.work < one.work) else one


def _sweep(factors: Factors) -> Ints:
    """Breadth first from an edge of the graph, which suits lattices as min-fill does not."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    shape = (len(factors.scope_starts) - 1, len(factors.sizes))
    holds = sparse.csr_array((np.ones(len(factors.scopes)), factors.scopes, factors.scope_starts), shape=shape)
    return reverse_cuthill_mckee((holds.T @ holds).tocsr().sorted_indices(), symmetric_mode=True).astype(np.int64)
