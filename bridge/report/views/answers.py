"""Views of what inference returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby, product
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.approximate import LoopyAnswer, VariationalAnswer
from bridge.answers.sampled import SampledAnswer
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.models.timeline import Timeline
from bridge.models.variables import Steps
from bridge.report.readings import MOMENTS, Readings, all_readings
from bridge.report.sheet import (
    MOST_ROWS,
    Doubt,
    Sheet,
    Table,
    bar,
    counted,
    from_log,
    joined,
    log_text,
    probability,
    prose,
    r_hat_text,
    small,
)

if TYPE_CHECKING:
    from bridge.answers.answer import Answer
    from bridge.answers.best import Best
    from bridge.answers.expectation import Expectation
    from bridge.queries.joint import Joint

#: With more states than this, a row names its most probable ones and has no column for each.
MOST_COLUMNS = 8


def answer(value: Answer) -> Sheet:
    return Sheet(
        heading_of(value) + (value.title and f" of {value.title}"),
        [*measures(value), *value.notes, *map(marginals, all_readings(value)), doubt(value.doubt)],
    )


def heading_of(value: Answer) -> str:
    return {"exact": "Exact marginals", "": "Marginals"}.get(value.method, f"Marginals by {value.method}")


def doubt(text: str | None) -> Doubt | None:
    return Doubt(text) if text else None


def measures(value: Answer) -> list[str]:
    """What an answer says beside its marginals."""
    lines = []
    if value.log_z is not None:
        lines.append(f"log Z = {log_text(value.log_z)}, Z = {from_log(value.log_z)}")
    if value.elbo is not None:
        lines.append(f"ELBO = {log_text(value.elbo)}")
    if isinstance(value, VariationalAnswer | LoopyAnswer):
        lines.append(counted(value.iterations, "iteration"))
    if isinstance(value, SampledAnswer):
        lines.append(
            f"{counted(value.chains, 'chain')} of {counted(value.draws, 'draw')}; smallest ESS {value.ess:,.0f}, "
            f"largest R-hat {r_hat_text(value.r_hat)}; {value.acceptance_rate:.0%} of moves accepted"
        )
    return lines


def marginals(read: Readings) -> Table:
    variables = read.variables
    if not read.discrete:
        values = read.values.reshape(-1, 2)
        if read.errors is None:
            return grid("variable", variables.names, MOMENTS, values)
        return grid("variable", variables.names, [*MOMENTS, "std. error of mean"], np.c_[values, read.errors[::2]])
    if isinstance(variables, Steps) and read.errors is None:
        names = variables.names
        steps = map(names.label, range(len(names))) if isinstance(names, Timeline) else names
        return distributions("step", steps, variables.shared_states, read.values.reshape(len(variables), -1))
    rows = (
        [
            name if row == variables.starts[read.owner(row)] else None,
            state,
            probability(read.values[row]),
            *([] if read.errors is None else [small(read.errors[row])]),
            bar(read.values[row]),
        ]
        for row, (name, state) in enumerate(read.labels())
    )
    errors = [] if read.errors is None else ["std. error"]
    heads = ["step" if read.of_steps else "variable", "state", "probability", *errors, ""]
    return Table(heads, rows, len(read.values))


def grid(corner: str, names: Iterable[Any], columns: Sequence[Any], values: Floats) -> Table:
    """Numbers [name, column]."""
    rows = ([name, *row.tolist()] for name, row in zip(names, values, strict=True))
    return Table([corner, *columns], rows, len(values))


def distributions(
    corner: str, names: Iterable[Any], states: Sequence[Name], values: Floats, caption: str = ""
) -> Table:
    """Probabilities [name, state]."""

    def leading(row: Floats) -> list[Any]:
        return [prose(", ".join(f"{states[s]} {row[s]:.4f}" for s in np.argsort(-row, kind="stable")[:4]))]

    wide = len(states) > MOST_COLUMNS
    rows = ([name, *(leading(row) if wide else map(probability, row))] for name, row in zip(names, values, strict=True))
    return Table([corner, *([f"most probable of {len(states):,}"] if wide else states)], rows, len(values), caption)


def best(value: Best) -> Sheet:
    weight = f"log weight = {value.log_weight:.9g}, weight = {from_log(value.log_weight)}"
    if isinstance(value.states, Mapping):
        return Sheet("Most probable joint state", [weight, Table(["variable", "state"], value.states.items())])
    if len(value.states) <= MOST_ROWS:
        return Sheet("Most probable path", [weight, Table(["step", "state"], enumerate(value.states))])
    lengths = [(state, sum(1 for _ in stay)) for state, stay in groupby(value.states)]
    ends = accumulate(length for _, length in lengths)
    stays = (
        (f"{end - length} to {end - 1}" if length > 1 else end - 1, state)
        for (state, length), end in zip(lengths, ends, strict=True)
    )
    return Sheet("Most probable path", [weight, Table(["steps", "state"], stays, len(lengths))])


def joint(value: Joint) -> Sheet:
    return Sheet(f"Joint distribution of {joined(value.variables)}", [joint_table(value)])


def joint_table(value: Joint, caption: str = "") -> Table:
    entries = zip(product(*value.states), value.table.flat, strict=True)
    rows = ([*states, probability(p), bar(p)] for states, p in entries)
    return Table([*value.variables, "probability", ""], rows, value.table.size, caption)


def expectation(value: Expectation) -> Sheet:
    if value.draws is None:
        return Sheet(f"E[f] = {value.value:.9g} ({value.method})", [doubt(value.doubt)])
    source = f"standard error; {value.method}, {counted(value.draws, 'draw')}"
    return Sheet(f"E[f] = {value.value:.6g} ± {small(value.standard_error).text} ({source})", [doubt(value.doubt)])
