"""Views of results that are tables already: batches, drawn sequences, forecasts and fits."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bridge.report.sheet import Doubt, Sheet, Table, counted, duration, joined, log_text, number, prose
from bridge.report.views import sheet_of
from bridge.report.views.answers import doubt

if TYPE_CHECKING:
    import pandas as pd

    from bridge.answers.batch import Batch
    from bridge.answers.steps import Forecast, Sequences
    from bridge.learning.fitted import Fitted
    from bridge.learning.hmm.side_by_side import FitComparison

MOST_COLUMNS, MOST_STEPS = 8, 12


def frame_table(frame: pd.DataFrame, caption: str = "", index: bool = True) -> Table:
    """The first columns of a DataFrame, after its index."""
    if frame.shape[1] > MOST_COLUMNS:
        caption = f"{caption} The first {MOST_COLUMNS} of {frame.shape[1]:,} columns; to_frame() has all:".lstrip()
    shown = frame.iloc[:, :MOST_COLUMNS]
    if index:
        shown = shown.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    pairs = zip(shown.itertuples(index=False, name=None), shown.isna().to_numpy(), strict=True)
    rows = ([None if blank else x for x, blank in zip(*pair, strict=True)] for pair in pairs)
    return Table(list(shown.columns), rows, len(shown), caption)


def batch(value: Batch) -> Sheet:
    frame, impossible = value.to_frame(), np.flatnonzero(~value.possible).tolist()
    warning = None
    if impossible:
        which = f"{counted(len(impossible), 'case')} with no result: {joined(impossible, 8)}."
        warning = Doubt(f"{which} In case {impossible[0]}: {value.why_impossible(impossible[0])}")
    return Sheet(f"Results for {counted(len(value), 'case')}", [frame_table(frame, index="step" not in frame), warning])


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
        return f"({joined((f'{x:.3g}' for x in value), 3)})"
    return number(f"{value:.4g}") if isinstance(value, float) else value


def forecast(value: Forecast) -> Sheet:
    tables = [frame_table(value.states, "States:"), frame_table(value.observations, "Observations:")]
    return Sheet(f"Forecast of {counted(len(value.states), 'step')}", tables)


def fitted(value: Fitted) -> Sheet:
    model, summary = sheet_of(value.model), getattr(value, "summary", None)
    lines = [
        f"log likelihood = {log_text(value.log_likelihood)}, AIC = {value.aic:.6g}, BIC = {value.bic:.6g}",
        f"{counted(value.parameters, 'free parameter')}, {counted(value.observations, 'observation')}",
    ]
    if summary is None and value.iterations:
        starts = f", the best of {len(value.runs)} starts" if len(value.runs) > 1 else ""
        lines[1] += f"; {counted(value.iterations, 'iteration')}{starts}"
    parts = model.parts if summary is None else [frame_table(summary, "Posterior:")]
    return Sheet(f"{model.title}, fitted by {value.method}", [*lines, *value.notes, *parts, doubt(value.doubt)])


def fit_comparison(value: FitComparison) -> Sheet:
    rows = [
        [method, fit.log_likelihood, duration(fit.seconds), prose(" ".join([fit.doubt or "Converged.", *fit.notes]))]
        for method, fit in value.fits.items()
    ]
    rows += [[method, None, None, prose(f"Failed. {reason}")] for method, reason in value.failures.items()]
    return Sheet(
        f"{counted(len(rows), 'fit')} compared",
        [
            Table(["method", "log likelihood", "time", "outcome"], rows),
            frame_table(value.to_frame()) if value.fits else None,
        ],
    )
