"""Giving the states of hidden variables back their names.

The likelihood does not change when a hidden variable's states change places, so a random start may end with the
state called "high" on the lowest values. The fitted states are therefore matched to those of the template.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Bools, Floats, Ints

#: The variable of each leading axis of a table. A variable may have two, as in a table of transitions.
Axes = Sequence[int]

#: For each hidden variable, the fitted state that each of its names goes to.
Orders = Mapping[int, Ints]

#: A table that must stay as it is when states change places.
Constraint = tuple[Axes, NDArray[Any]]


class Pair(NamedTuple):
    """The same numbers in the template and in a fit."""

    axes: Axes
    template: Floats
    fitted: Floats


def reordered(table: NDArray[Any], axes: Axes, orders: Orders) -> NDArray[Any]:
    for axis, variable in enumerate(axes):
        if variable in orders:
            table = table.take(orders[variable], axis)
    return table


def interchangeable(variable: int, size: int, constraints: Sequence[Constraint]) -> Bools:
    """[size, size]: whether two states can change places and leave every table of constraints as it is."""

    def may_swap(one: int, other: int) -> bool:
        order = np.arange(size)
        order[[one, other]] = other, one
        return all(np.array_equal(table, reordered(table, axes, {variable: order})) for axes, table in constraints)

    groups = np.arange(size)
    for state in range(1, size):
        leaders = np.unique(groups[:state]).tolist()
        groups[state] = next((leader for leader in leaders if may_swap(leader, state)), state)
    return groups[:, None] == groups


def matched(allowed: Mapping[int, Bools], pairs: Sequence[Pair]) -> dict[int, Ints]:
    """The orders that bring the fitted tables nearest to the template's, by squared distance.

    `allowed` has the `interchangeable` states of each hidden variable. The variables are matched one by one.
    """
    from scipy.optimize import linear_sum_assignment

    orders: dict[int, Ints] = {}
    for variable, may_swap in allowed.items():
        unmatched = allowed.keys() - orders.keys() - {variable}
        likeness = np.zeros(may_swap.shape)
        for axes, template, fitted in (pair for pair in pairs if variable in pair.axes):
            wanted, found = (
                _rows(table, axes, variable, unmatched) for table in (template, reordered(fitted, axes, orders))
            )
            likeness += (wanted - wanted.mean(axis=0)) @ (found - found.mean(axis=0)).T
        orders[variable] = linear_sum_assignment(np.where(may_swap, -likeness, np.inf))[1]
    return orders


def _rows(table: Floats, axes: Axes, variable: int, unmatched: set[int]) -> Floats:
    """A row for each state of the variable, averaged over the variables whose order is not yet known."""
    table = table.mean(axis=tuple(axis for axis, each in enumerate(axes) if each in unmatched), keepdims=True)
    own = [axis for axis, each in enumerate(axes) if each == variable]
    table = np.moveaxis(table, own[0], 0) if len(own) == 1 else np.moveaxis(table.diagonal(0, *own), -1, 0)
    return table.reshape(len(table), -1)
