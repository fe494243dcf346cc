"""Markov networks, also called Markov random fields."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.core import checks
from bridge.core.arrays import Floats, concatenated, starts_of
from bridge.core.errors import ModelError
from bridge.core.names import Name, glimpse, listing
from bridge.core.values import Frozen
from bridge.core.variables import Variables
from bridge.models.spec import NetworkSpec

#: exp(x) is a float with full precision for x between this and its negative.
LARGEST_EXPONENT = 700

#: Past this, the rounding of an energy alone moves a probability by more than 1e-11.
LARGEST_ENERGY = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class MarkovNetwork(NetworkSpec):
    """P(x) = the product of the factors, over Z.

    `variables` maps each name to its states. A factor is a pair (scope, table), with the table's axes in the
    scope's order and no negative entry.
    """

    variables: Mapping[Name, Sequence[Name]]
    factors: Sequence[tuple[Sequence[Name], Any]] = ()

    def __post_init__(self) -> None:
        variables = checks.checked_variables(self.variables)
        names = tuple(variables.names)
        scopes, tables = _checked_factors(variables, self.factors)
        entries = concatenated(tables)
        if checks.first_bad_weight(entries) is not None:
            f = next(f for f, table in enumerate(tables) if checks.first_bad_weight(table.ravel()) is not None)
            raise ModelError(
                f"Factor {f}, on {listing(names[v] for v in scopes[f])}, holds "
                f"{np.ravel(tables[f])[checks.first_bad_weight(tables[f].ravel())]:g}; "
                "potentials must be finite, and 0 or more.",
                factor=f,
            )
        views = checks.frozen_views(
            entries, [table.shape for table in tables], starts_of([table.size for table in tables])
        )
        self._settle(
            variables=Frozen(zip(names, variables.states, strict=True)),
            factors=tuple((tuple(names[v] for v in scope), view) for scope, view in zip(scopes, views, strict=True)),
            potentials=tuple(views),
            numbered=variables,
            scopes=tuple(map(tuple, scopes)),
        )

    @classmethod
    def from_energies(
        cls, variables: Mapping[Name, Sequence[Name]], energies: Sequence[tuple[Sequence[Name], ArrayLike]]
    ) -> "MarkovNetwork":
        """The network whose potentials are exp(-energy), from pairs (scope, energies). `inf` forbids a state.

        Where a float cannot hold exp(-energy), the table becomes k equal factors exp(-energy / k). Their product
        is the same, and inference takes it in logs.
        """
        checked = checks.checked_variables(variables)
        factors = []
        for f, (scope, table) in enumerate(zip(*_checked_factors(checked, energies), strict=True)):
            names = tuple(checked.names[v] for v in scope)
            largest = np.abs(table[table != np.inf]).max(initial=1)
            if not largest <= LARGEST_ENERGY:
                raise ModelError(
                    f"The energies of factor {f}, on {listing(names)}, reach a size of {largest:g}; each must lie "
                    f"between {-LARGEST_ENERGY:,} and {LARGEST_ENERGY:,}. Write inf for a state that is forbidden.",
                    factor=f,
                )
            pieces = math.ceil(largest / LARGEST_EXPONENT)
            factors += [(names, np.exp(-table / pieces))] * pieces
        return cls(variables, factors)

    def __repr__(self) -> str:
        return f"<MarkovNetwork over {glimpse(self.variables)}>"


def _checked_factors(variables: Variables, factors: object) -> tuple[list[list[int]], list[Floats]]:
    """The scopes, as positions, and the tables."""
    if isinstance(factors, Mapping | str) or not isinstance(factors, Iterable):
        raise ModelError("Give the factors as a list of (scope, table) pairs.")
    scopes, tables = [], []
    for f, factor in enumerate(factors):
        if not isinstance(factor, tuple | list) or len(factor) != 2:
            raise ModelError(f"Factor {f} is not a (scope, table) pair.", factor=f)
        scopes.append(checks.checked_scope(variables.names, factor[0], f"the scope of factor {f}", factor=f))
        tables.append(checks.shaped(factor[1], variables, scopes[f], f"the table of factor {f}", factor=f))
    return scopes, tables
