"""Views of checks on a distribution or a sampler."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.report.sheet import Cell, Doubt, Sheet, Table, counted, joined, number, probability, prose, small

if TYPE_CHECKING:
    from bridge.queries.transition_matrix import TransitionMatrix
    from bridge.structure.independence import MarkovProperties, Property

#: A transition matrix is printed whole up to this many states.
MOST_STATES = 8


def markov_properties(value: MarkovProperties) -> Sheet:
    named = {"global": value.global_, "local": value.local, "pairwise": value.pairwise}
    rows = [
        [
            name,
            Cell("holds", "agrees") if each.holds else Cell("fails", "disagrees"),
            number(f"{each.statements:,}"),
            small(each.dependence),
            prose(_breach(each)),
        ]
        for name, each in named.items()
    ]
    worst = "" if all(each.holds for each in named.values()) else "where"
    return Sheet("Markov properties", [Table(["property", "", "statements", "largest dependence", worst], rows)])


def _breach(checked: Property) -> str:
    if checked.holds or checked.worst is None:
        return ""
    a, b, given = (f"{{{joined(group)}}}" for group in checked.worst)
    return f"{a} and {b}, given {given}"


def transition_matrix(value: TransitionMatrix) -> Sheet:
    count, stationary = len(value.states), value.stationary
    targets = range(count if count <= MOST_STATES else 0)
    rows = (
        [
            i,
            joined(state.values(), between=" "),
            probability(value.target[i], 4),
            None if stationary is None else probability(stationary[i], 4),
            *(probability(value.matrix[i, j], 4) for j in targets),
        ]
        for i, state in enumerate(value.states)
    )
    heads = ["", joined(value.states[0], between=" "), "target", "stationary", *(f"to {j}" for j in targets)]
    return Sheet(
        f"Transition matrix of {value.method} over {counted(count, 'state')}",
        [
            f"Detailed balance {'holds' if value.detailed_balance else 'does not hold'}: the largest "
            f"|p(i) T(i, j) - p(j) T(j, i)| is {small(value.balance_error).text}.",
            f"The spectral gap is {value.spectral_gap:.3g}, and {value.acceptance_rate:.0%} of moves are accepted.",
            Table(heads, rows, count),
            Doubt("Some states cannot be reached from others, so the start decides where the chain goes.")
            if stationary is None
            else None,
        ],
    )
