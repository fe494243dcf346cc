"""Views of what inference returns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import TYPE_CHECKING

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.approximate import LoopyAnswer, VariationalAnswer
from bridge.answers.batch import Batch
from bridge.answers.best import Best, StatesByStep
from bridge.answers.expectation import Expectation
from bridge.answers.sampled import SampledAnswer
from bridge.answers.steps import Forecast, Sequences
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.core.variables import Steps
from bridge.inputs.timeline import StepNames, Timeline, Unrolled
from bridge.report.readings import MOMENTS, Readings, all_readings
from bridge.report.sheet import (
    MOST_ROWS,
    Cell,
    Doubt,
    Sheet,
    Table,
    bar,
    counted,
    from_log,
    joined,
    log_text,
    number,
    probability,
    prose,
    r_hat_text,
    small,
    view,
)

if TYPE_CHECKING:
    import pandas as pd

#: With more states than this, a row names its most probable ones and has no column for each.
MOST_COLUMNS = 8

#: A long array shows this many of its elements.
MOST_ELEMENTS = 8

#: Drawn sequences show this many steps.
MOST_STEPS = 12


@view.register
def answer(value: Answer) -> Sheet:
    if isinstance(value.marginals.names, Unrolled) and not isinstance(value, SampledAnswer):
        tables = [frame_table(value.by_step())]
    else:
        tables = list(map(marginals, all_readings(value)))
    title = heading_of(value) + (value.title and f" of {value.title}")
    return Sheet(title, [*measures(value), *value.notes, *tables, doubt(value.doubt)])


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
        lines.append(_health(value))
    return lines


def _health(value: SampledAnswer) -> str:
    # The moments of a network's measurements follow from its probabilities, and have no draws.
    kinds = [read.discrete for read in all_readings(value) if read.discrete or value.variables is None]
    covered = ", ".join("probability" if discrete else "mean or sd" for discrete in sorted(kinds, reverse=True))
    facts = [
        f"{counted(value.chains, 'chain')} of {counted(value.draws, 'draw')}",
        f"smallest ESS {value.ess:,.0f} and largest R-hat {r_hat_text(value.r_hat)} of any {covered or 'estimate'}",
        f"{value.acceptance_rate:.0%} of moves accepted",
    ]
    if "sample_stats" in (value.trace or ()) and "diverging" in (statistics := value.trace["sample_stats"]):
        facts.append(counted(int(statistics["diverging"].sum()), "divergence"))
    return "; ".join(facts)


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
    return Table(heads, rows, len(read.values), brief=_in_brief(read) if len(read.values) > MOST_ROWS else None)


def _in_brief(read: Readings) -> Table | None:
    """A row for each variable, where an array or a variable of many states would crowd the others out."""
    if isinstance(read.variables.names, StepNames):
        return None
    names, states, arrays = read.variables.names, read.variables.states, defaultdict(list)
    for v, name in enumerate(names):
        arrays[str(name).partition("[")[0]].append(v)
    if max(int(read.variables.sizes[members].sum()) for members in arrays.values()) <= MOST_ROWS / 2:
        return None
    rows: list[list[object]] = []
    for array, members in arrays.items():
        for v in members[:MOST_ELEMENTS]:
            span = read.variables.span(v)
            errors = [] if read.errors is None else [small(read.errors[span].max())]
            rows.append([names[v], *errors, _leading(states[v], read.values[span])])
        if (left := len(members) - MOST_ELEMENTS) > 0:
            rows.append(["...", *[None] * len(errors), prose(f"{counted(left, 'more element')} of {array}")])
    heads = ["variable", *([] if read.errors is None else ["std. error"]), "most probable states"]
    return Table(heads, rows, caption=f"In brief; to_frame() has all {len(read.values):,} probabilities:")


def _leading(states: Sequence[Name], row: Floats) -> Cell:
    leading = np.argsort(-row, kind="stable")[:4]
    return prose(", ".join(f"{states[s]}: {probability(row[s], 4).text}" for s in leading))


def grid(corner: str, names: Iterable[Name], columns: Sequence[Name], values: Floats) -> Table:
    """Numbers [name, column]."""
    rows = ([name, *row.tolist()] for name, row in zip(names, values, strict=True))
    return Table([corner, *columns], rows, len(values))


def distributions(
    corner: str, names: Iterable[Name], states: Sequence[Name], values: Floats, caption: str = ""
) -> Table:
    """Probabilities [name, state]."""
    wide = len(states) > MOST_COLUMNS
    rows = (
        [name, *([_leading(states, row)] if wide else map(probability, row))]
        for name, row in zip(names, values, strict=True)
    )
    return Table([corner, *([f"most probable of {len(states):,}"] if wide else states)], rows, len(values), caption)


@view.register
def best(value: Best) -> Sheet:
    weight = f"log weight = {value.log_weight:.9g}, weight = {from_log(value.log_weight)}"
    if isinstance(value.states, StatesByStep):
        return Sheet("Most probable path", [weight, frame_table(value.to_frame())])
    if isinstance(value.states, Mapping):
        return Sheet("Most probable joint state", [weight, Table(["variable", "state"], value.states.items())])
    label = Timeline(len(value.states), value.labels).label
    if len(value.states) <= MOST_ROWS:
        rows = [(label(step), state) for step, state in enumerate(value.states)]
        return Sheet("Most probable path", [weight, Table(["step", "state"], rows)])
    lengths = [(state, sum(1 for _ in stay)) for state, stay in groupby(value.states)]
    ends = accumulate(length for _, length in lengths)
    stays = (
        (f"{label(end - length)} to {label(end - 1)}" if length > 1 else label(end - 1), state)
        for (state, length), end in zip(lengths, ends, strict=True)
    )
    return Sheet("Most probable path", [weight, Table(["steps", "state"], stays, len(lengths))])


@view.register
def expectation(value: Expectation) -> Sheet:
    if value.draws is None:
        return Sheet(f"E[f] = {value.value:.9g} ({value.method})", [doubt(value.doubt)])
    source = f"standard error; {value.method}, {counted(value.draws, 'draw')}"
    return Sheet(f"E[f] = {value.value:.6g} ± {small(value.standard_error).text} ({source})", [doubt(value.doubt)])


def frame_table(frame: "pd.DataFrame", caption: str = "", index: bool = True) -> Table:
    """The first columns of a DataFrame, after its index."""
    if frame.shape[1] > MOST_COLUMNS:
        caption = f"{caption} The first {MOST_COLUMNS} of {frame.shape[1]:,} columns; to_frame() has all:".lstrip()
    shown = frame.iloc[:, :MOST_COLUMNS]
    if shown.columns.nlevels > 1:
        shown = shown.set_axis([" ".join(map(str, titles)) for titles in shown.columns], axis=1)
    if index:
        shown = shown.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    pairs = zip(shown.itertuples(index=False, name=None), shown.isna().to_numpy(), strict=True)
    rows = ([None if blank else x for x, blank in zip(*pair, strict=True)] for pair in pairs)
    return Table(list(shown.columns), rows, len(shown), caption)


@view.register
def batch(value: Batch) -> Sheet:
    frame, impossible = value.to_frame(), np.flatnonzero(~value.possible).tolist()
    warning = None
    if impossible:
        which = f"{counted(len(impossible), 'case')} with no result: {joined(impossible, 8)}."
        warning = Doubt(f"{which} In case {impossible[0]}: {value.why_impossible(impossible[0])}")
    return Sheet(f"Results for {counted(len(value), 'case')}", [frame_table(frame, index="step" not in frame), warning])


@view.register
def sequences(value: Sequences) -> Sheet:
    count, steps = value.states.shape
    same = value.observations is None or np.array_equal(value.states, value.observations)
    layers = {"states": value.states} | ({} if same else {"observations": value.observations})
    rows = (
        [n if kind == "states" else None, kind, *(_entry(x) for x in layer[n, :MOST_STEPS].tolist())]
        for n in range(count)
        for kind, layer in layers.items()
    )
    caption = f"The first {MOST_STEPS} steps:" if steps > MOST_STEPS else ""
    table = Table(["sequence", "", *range(min(steps, MOST_STEPS))], rows, count * len(layers), caption)
    return Sheet(f"{counted(count, 'sequence')} of {counted(steps, 'step')}", [table])


def _entry(value: object) -> object:
    if isinstance(value, list):
        return f"({joined((f'{x:.3g}' if isinstance(x, float) else x for x in value), 3)})"
    return number(f"{value:.4g}") if isinstance(value, float) else value


@view.register
def forecast(value: Forecast) -> Sheet:
    frames = {"States:": value.states, "Observations:": value.observations, "Quantiles:": value.quantiles}
    tables = [frame_table(frame, caption) for caption, frame in frames.items() if frame.shape[1]]
    return Sheet(f"Forecast of {counted(len(value.states), 'step')}", tables)
