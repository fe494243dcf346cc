"""From a positive joint table to its graph, and to potentials on that graph's maximal cliques."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from bridge.answers.joint import Joint
from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name
from bridge.core.options import number
from bridge.core.variables import Variables
from bridge.models.markov import MarkovNetwork


def hammersley_clifford(
    table: Joint | ArrayLike, variables: Mapping[Name, Sequence[Name]] | None = None, *, tolerance: float = 1e-9
) -> MarkovNetwork:
    """The network with the fewest edges whose product of potentials, one for each maximal clique, is `table`.

    `table` is what `bridge.joint` returns, or an array with an axis for each of `variables`. Its log is written as
    a sum of interactions, one for each set of variables, that vanish wherever a member is in its first state. Two
    variables get an edge if an interaction that holds both is larger than `tolerance`.
    """
    tolerance = number("tolerance", tolerance)
    axes, weights = (table.axes, table.table) if isinstance(table, Joint) else _checked(table, variables)
    _refuse_zeros(axes, weights)
    interactions = _moebius(np.log(weights), -1)
    active = np.argwhere(np.abs(interactions) > tolerance) > 0
    graph = nx.empty_graph(len(axes))
    graph.add_edges_from((u, v) for u, v in combinations(graph, 2) if (active[:, u] & active[:, v]).any())
    energies = []
    for clique in sorted(map(sorted, nx.find_cliques(graph))):
        own = tuple(slice(None) if v in clique else 0 for v in graph)
        energies.append(([axes.names[v] for v in clique], -_moebius(interactions[own], +1)))
        interactions[own] = 0  # those that cliques share count once
    return MarkovNetwork.from_energies(dict(zip(axes.names, axes.states, strict=True)), energies)


def _checked(table: ArrayLike, variables: Mapping[Name, Sequence[Name]] | None) -> tuple[Variables, Floats]:
    if variables is None:
        raise ModelError("Give the result of bridge.joint, or an array and then its variables: {'a': [0, 1], ...}.")
    axes = checks.checked_variables(variables)
    return axes, checks.shaped(table, axes, range(len(axes)), "the joint table")


def _refuse_zeros(axes: Variables, weights: Floats) -> None:
    bad = np.argwhere(~((weights > 0) & (weights < np.inf)))
    if len(bad):
        where = ", ".join(f"{name}={state}" for name, state in axes.named(bad[0]).items())
        raise ModelError(
            f"The joint table is {weights[tuple(bad[0])]:g} at {where}, but Hammersley-Clifford needs every entry "
            "to be positive and finite. With zeros, a distribution can have all the Markov properties of a graph "
            "and still be no product of potentials on its cliques."
        )


def _moebius(values: Floats, sign: int) -> Floats:
    """Along each axis, subtract (-1) the first slice from the others; adding it (+1) is the inverse."""
    result = values.copy()
    for axis in range(result.ndim):
        slices = np.moveaxis(result, axis, 0)
        slices[1:] += sign * slices[0]
    return result
