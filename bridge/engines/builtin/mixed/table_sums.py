"""Sums over a graph whose tables change from call to call, while its plan is made once.

The log tables are flat, as [point, entry]: first one for each variable, then those that link variables, and last a
constant.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.errors import TooLarge
from bridge.core.names import Names
from bridge.engines.builtin.graph.plan import SECONDS_PER_WORK, best_tree, plan_of
from bridge.engines.builtin.graph.solving import Task, solve_cases
from bridge.engines.builtin.kernels.factors import pack
from bridge.engines.builtin.kernels.forward_backward import drawn_paths, smoothed
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis

#: A trellis holds the moves between all pairs of states, so it takes variables of at most this many.
MOST_STATES = 64


class TableSum(ABC):
    """One sum takes about `seconds`, and `memory` bytes."""

    seconds: float
    memory: float

    def __call__(self, logs: Floats) -> tuple[Floats, Floats]:
        """log Z at each point, and the probability of each entry, which is the gradient of log Z."""
        shares = np.empty(logs.shape)
        shares[:, -1] = 1.0
        return self._fill(logs[:, :-1], shares[:, :-1]) + logs[:, -1], shares

    @abstractmethod
    def draw(self, logs: Floats, rng: np.random.Generator) -> Ints:
        """[point, variable]: one joint state at each point, none of which may have Z = 0."""

    @abstractmethod
    def _fill(self, logs: Floats, shares: Floats) -> Floats:
        """Without the constant: fill in the probabilities, and return log Z."""


def table_sum(names: Names, sizes: Ints, scopes: Sequence[Sequence[int]]) -> TableSum:
    linking = scopes[len(sizes) : -1]
    in_a_row = all(len(scope) == 2 and scope[1] == scope[0] + 1 for scope in linking)
    if in_a_row and sizes.min() == sizes.max() <= MOST_STATES:
        return _OnTrellis(len(sizes), int(sizes[0]), [scope[1] for scope in linking])
    return _OnTree(names, sizes, scopes[:-1]) if linking else _Apart(sizes)


class _Apart(TableSum):
    """Each variable on its own, where none is linked to another."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes, self.firsts = sizes, starts_of(sizes)[:-1]
        self.seconds, self.memory = 10.0 * sizes.sum() * SECONDS_PER_WORK, 40.0 * sizes.sum()

    def draw(self, logs: Floats, rng: np.random.Generator) -> Ints:
        """The state that is best once Gumbel noise is added."""
        noisy = logs[:, :-1] + rng.gumbel(size=logs[:, :-1].shape)
        is_best = noisy == np.maximum.reduceat(noisy, self.firsts, axis=1).repeat(self.sizes, axis=1)
        return np.maximum.reduceat(is_best * np.arange(noisy.shape[1]), self.firsts, axis=1) - self.firsts

    def _fill(self, logs: Floats, shares: Floats) -> Floats:
        tops = np.maximum.reduceat(logs, self.firsts, axis=1)
        np.exp(logs - np.where(tops > -np.inf, tops, 0).repeat(self.sizes, axis=1), out=shares)
        totals = np.maximum(np.add.reduceat(shares, self.firsts, axis=1), 1)  # which only a total of 0 is below
        shares /= totals.repeat(self.sizes, axis=1)
        return np.asarray((tops + np.log(totals)).sum(axis=1))


class _OnTree(TableSum):
    """By the junction tree, on any graph."""

    def __init__(self, names: Names, sizes: Ints, scopes: Sequence[Sequence[int]]) -> None:
        layout = pack(sizes, scopes, np.zeros(0))
        factors = layout._replace(log_tables=np.zeros(layout.table_starts[-1]))
        tree = best_tree(factors, sizes, runs=1000)
        if tree is None or (plan := plan_of(names, factors, tree)).refusal:
            raise TooLarge('The discrete variables are linked too densely to be summed out. Try method="single-site".')
        self.plan, self.seconds, self.memory = plan, plan.seconds, plan.memory

    def draw(self, logs: Floats, rng: np.random.Generator) -> Ints:
        task = Task(draws=1, seed=int(rng.integers(2**63)))
        return solve_cases(self.plan, task, *self._cases(logs[:, :-1])).states[..., 0]

    def _fill(self, logs: Floats, shares: Floats) -> Floats:
        outcome = solve_cases(self.plan, Task(counts=True), *self._cases(logs))
        shares[:] = outcome.beliefs
        return outcome.log_z

    def _cases(self, logs: Floats) -> tuple[Ints, Floats, Floats]:
        return np.full((len(logs), len(self.plan.factors.sizes)), -1), np.ones(len(logs)), logs.copy()


class _OnTrellis(TableSum):
    """By forward-backward, where the variables have equally many states and each is linked at most to the one before.

    Each point is one sequence. A variable without a link is entered by the last table of moves, which is all ones.
    """

    def __init__(self, count: int, size: int, linked: list[int]) -> None:
        self.count, self.size, self.linked = count, size, np.array(linked, np.int64)
        self.seconds, self.memory = count * (size + 2) ** 2 * SECONDS_PER_WORK, 40.0 * count * size**2
        self._for_one = self._layout(1)

    def draw(self, logs: Floats, rng: np.random.Generator) -> Ints:
        trellis = self._trellis(logs[:, :-1])
        paths = drawn_paths(trellis._replace(starts=trellis.starts[[0, -1]]), 1, rng)
        assert paths is not None
        return paths.reshape(len(logs), self.count)

    def _fill(self, logs: Floats, shares: Floats) -> Floats:
        beliefs = smoothed(self._trellis(logs), count_moves=bool(len(self.linked)))
        shares[:, : self.count * self.size] = beliefs.states.reshape(len(logs), -1)
        if len(self.linked):
            shares[:, self.count * self.size :] = beliefs.moves[:-1].reshape(len(logs), -1)
        return beliefs.log_z

    def _trellis(self, logs: Floats) -> Trellis:
        size, own = self.size, self.count * self.size
        moves = np.concatenate([logs[:, own:].reshape(-1, size, size), np.zeros((1, size, size))])
        rows = np.ascontiguousarray(logs[:, :own]).reshape(-1, size)
        layout = self._for_one if len(logs) == 1 else self._layout(len(logs))
        return Trellis(np.zeros(size), LogTables(moves), LogTables(rows), *layout)

    def _layout(self, points: int) -> tuple[Ints, Ints, Ints]:
        """The trellis's `row_of`, `starts` and `move_of`."""
        move_of = np.full((points, self.count), points * len(self.linked))
        move_of[:, self.linked] = np.arange(points * len(self.linked)).reshape(points, -1)
        return np.arange(points * self.count), self.count * np.arange(points + 1), move_of.ravel()
