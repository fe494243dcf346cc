"""A PyMC model of finite variables as a network."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.errors import ModelError, TooLarge
from bridge.core.names import Name, listing
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import LARGEST_ENERGY, LARGEST_EXPONENT, MarkovNetwork
from bridge.models.spec import NetworkSpec

if TYPE_CHECKING:
    from bridge.densities.joint import Joint
    from bridge.densities.tables import Table

#: A steep table becomes many equal factors, with at most this many entries in all.
MOST_SPLIT = 2**22

#: A variable on its own whose table is steeper still loses the states whose log weight is this far below the best.
NEGLIGIBLE = 2000.0


def network_of(joint: "Joint") -> NetworkSpec:
    """Its variables are the elements, and their states are their values. It is checked against PyMC's log density."""
    from bridge.densities.joint import SUPPORTS
    from bridge.densities.tables import require_faithful, tables_of

    for name in joint.unbounded[:1]:
        raise ModelError(
            f"{name!r} is discrete, but its values are not those of a finite distribution that is known here: "
            f"{', '.join(kind.__name__ for kind in SUPPORTS)}, or Truncated with both limits.",
            variable=name,
        )
    try:
        tables = [
            _pruned(table, None if term.check else joint.spans.get(term.source))
            for term in joint.terms
            for table in tables_of(joint, term)
        ]
    except TooLarge as error:
        raise TooLarge(f"{error} Write it in smaller terms.") from None
    ranges = zip(joint.elements, joint.low.tolist(), joint.high.tolist(), strict=True)
    variables: dict[Name, list[Name]] = {name: list(range(int(low), int(high) + 1)) for name, low, high in ranges}
    dropped: dict[int, Floats] = {}
    network = _directed(variables, tables) or _undirected(variables, tables, dropped)

    def log_weight(_: Floats, positions: Ints) -> float | None:
        states = positions.tolist()
        if any(gone[states[v]] for v, gone in dropped.items()):
            return None
        pairs = zip(network.scopes, network.potentials, strict=True)
        return float(log_of(np.array([table[tuple(states[v] for v in scope)] for scope, table in pairs])).sum())

    require_faithful(joint, joint.log_densities, log_weight)
    vars(network)["draws_hold_values"] = True
    return network


def _pruned(table: "Table", own: slice | None) -> "Table":
    """Without the elements that make no difference to the weights, apart from a variable's `own`."""
    scope, logs = table
    for axis in reversed(range(len(scope))):
        if not (own and own.start <= scope[axis] < own.stop) and (logs == (first := logs.take([0], axis))).all():
            scope, logs = scope[:axis] + scope[axis + 1 :], first.squeeze(axis)
    return table._replace(scope=scope, logs=logs)


def _directed(variables: dict[Name, list[Name]], tables: list["Table"]) -> BayesianNetwork | None:
    """The Bayesian network, if each table is the distribution of its own element."""
    if len(tables) != len(variables) or any(v not in table.scope for v, table in enumerate(tables)):
        return None
    names, parents, rows = list(variables), {}, {}
    for v, (scope, logs) in enumerate(tables):
        parents[names[v]] = [names[u] for u in scope if u != v]
        rows[names[v]] = np.moveaxis(np.exp(logs), scope.index(v), -1)
    normalized = all(np.abs(each.sum(axis=-1) - 1).max() <= 1e-6 for each in rows.values())
    return BayesianNetwork(variables, parents, rows) if normalized else None


def _undirected(variables: dict[Name, list[Name]], tables: list["Table"], dropped: dict[int, Floats]) -> MarkovNetwork:
    """With the tables of each scope added up. The states that a variable loses are marked in `dropped`."""
    names, energies = list(variables), list[tuple[list[Name], Floats]]()
    merged: dict[tuple[int, ...], Floats] = {}
    for scope, logs in tables:
        merged[scope] = merged.get(scope, 0.0) + logs
    linked = {v for scope in merged if len(scope) > 1 for v in scope}
    for scope, logs in merged.items():
        if scope and scope[0] not in linked and _steepness(logs) * logs.size > MOST_SPLIT * LARGEST_EXPONENT:
            dropped[scope[0]], best = logs < logs.max() - NEGLIGIBLE, logs.max()
            parts = [(scope, np.where(dropped[scope[0]], -np.inf, logs - best)), ((), np.asarray(best))]
        else:
            parts = [(scope, np.asarray(logs))]
        for members, part in parts:
            if _steepness(part) * part.size > MOST_SPLIT * LARGEST_EXPONENT:
                raise TooLarge(
                    f"The log density reaches a size of {_steepness(part):.3g} on {listing(names[v] for v in scope)}, "
                    "which a network's tables cannot hold. Narrow their ranges to the values that are plausible."
                )
            pieces = math.ceil(_steepness(part) / (LARGEST_ENERGY - 1))
            energies += [([names[v] for v in members], -part / pieces)] * pieces
    return MarkovNetwork.from_energies(variables, energies)


def _steepness(logs: Floats) -> float:
    return float(np.abs(logs).max(initial=1, where=logs > -np.inf))
