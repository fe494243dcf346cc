"""Markov networks, also called Markov random fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.errors import ModelError
from bridge.graph.factor_graph import FactorGraph
from bridge.graph.names import Name, listing
from bridge.kernels.factors import concatenated, log_of, pack
from bridge.models import checks
from bridge.models.spec import Frozen, Spec


@dataclass(frozen=True, eq=False, repr=False)
class MarkovNetwork(Spec):
    """P(x) = the product of the factors, over Z.

    `variables` maps each name to its states. A factor is a pair (scope, table), with the table's axes in the
    scope's order and no negative entry.
    """

    variables: Mapping[Name, Sequence[Name]]
    factors: Sequence[tuple[Sequence[Name], Any]] = ()
    graph: FactorGraph = field(init=False)

    def __post_init__(self) -> None:
        variables = checks.checked_variables(self.variables)
        names = tuple(variables.names)
        if isinstance(self.factors, Mapping | str) or not isinstance(self.factors, Iterable):
            raise ModelError("Give the factors as a list of (scope, table) pairs.")
        scopes, tables = [], []
        for f, factor in enumerate(self.factors):
            if not isinstance(factor, tuple | list) or len(factor) != 2:
                raise ModelError(f"Factor {f} is not a (scope, table) pair.", factor=f)
            scopes.append(checks.checked_scope(variables.names, factor[0], f"the scope of factor {f}", factor=f))
            tables.append(checks.shaped(factor[1], variables, scopes[f], f"the table of factor {f}", factor=f))
        entries = concatenated(tables)
        if checks.first_bad_weight(entries) is not None:
            f = next(f for f, table in enumerate(tables) if checks.first_bad_weight(table.ravel()) is not None)
            raise ModelError(
                f"Factor {f}, on {listing(names[v] for v in scopes[f])}, holds "
                f"{np.ravel(tables[f])[checks.first_bad_weight(tables[f].ravel())]:g}; "
                "potentials must be finite, and 0 or more.",
                factor=f,
            )
        factors = pack(variables.sizes, scopes, log_of(entries))
        views = checks.frozen_views(entries, [table.shape for table in tables], factors.table_starts)
        self._settle(
            variables=Frozen(zip(names, variables.states, strict=True)),
            factors=tuple((tuple(names[v] for v in scope), view) for scope, view in zip(scopes, views, strict=True)),
            graph=FactorGraph(variables, factors),
        )

    def __repr__(self) -> str:
        return f"<MarkovNetwork over {listing(self.variables)}>"

    def lower(self, evidence: Any = None) -> FactorGraph:
        return self.graph.given(evidence)
