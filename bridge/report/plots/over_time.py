"""Plots along the steps of a sequence: the posterior at each step, and a series coloured by its best path."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from bridge.answers.answer import Answer
from bridge.answers.fitted import Fitted
from bridge.answers.verdict import Comparison
from bridge.core.arrays import Ints
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Name
from bridge.inputs.timeline import Timeline
from bridge.models.sequences import SequenceProblem, stepped
from bridge.models.spec import Evidence, Spec
from bridge.queries.infer import problem_of
from bridge.queries.most_probable import best_state
from bridge.report.plots.sources import posterior_of
from bridge.report.style import FAINT, MUTED, SERIES, figure_of, label, legend_below, panel
from bridge.report.views.of_answers import heading_of

MOST_STEPS = 500
#: Up to this many steps, each is labelled with what was seen.
MOST_LABELS = 14
SHADES, OTHERS = (SERIES[1], SERIES[0], *SERIES[2:]), "#dddddd"
# Where the strip of the best path lies, on the axis of probabilities.
STRIP = (-0.17, -0.05)


def chain(
    model: Spec | Comparison,
    evidence: Evidence = None,
    *,
    answer: Answer | None = None,
    steps: range | None = None,
    variable: Name | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The probability of each state at each step, stacked, above the most probable path.

    It takes a model and its sequence, or a comparison. Of a long chain it shows `steps`, by default the first 500.
    Of a dynamic network it shows `variable`, by default the one that is observed least often.
    """
    posed, answer, _ = posterior_of(model, evidence, answer)
    if (problem := stepped(posed)) is None:
        raise NotApplicable("This plot takes a model of sequences, such as an HMM. For a network, use plots.graph.")
    count = len(problem.timeline)
    steps = range(min(count, MOST_STEPS)) if steps is None else steps
    if not isinstance(steps, range) or steps.step != 1 or not 0 <= steps.start < steps.stop <= count:
        raise OptionError(f"`steps` must be a range of consecutive steps within range({count}), not {steps!r}.")
    hidden, columns = problem.hidden(variable), problem.spec.step_columns
    keys = [problem.names_at(step)[hidden] for step in steps]
    subject = f" of {label(columns.names[hidden], 20)}" if columns.by_name else ""
    if answer is None or any(answer.marginals.names.find(key) is None for key in keys):
        raise NotApplicable("This plot needs an answer for every step of the sequence.")
    states, best = list(answer[keys[0]]), best_state(problem).states
    beliefs = np.array([list(answer[key].values()) for key in keys])
    on_path = np.array([[best[key] == state for state in states] for key in keys])
    named = np.sort(np.argsort(-beliefs.sum(axis=0), kind="stable")[: len(SERIES) - (len(states) > len(SERIES))])
    bands = [(label(states[s], 16), shade, [s]) for s, shade in zip(named, SHADES, strict=False)]
    if rest := sorted(set(range(len(states))).difference(named)):
        bands.append((f"{len(rest):,} other states", OTHERS, rest))
    edges, floor = np.arange(steps.start, steps.stop + 1) - 0.5, np.zeros(len(steps))
    with panel(ax, 6.0, 3.0) as ax:
        for _, shade, members in bands:
            top = floor + beliefs[:, members].sum(axis=1)
            ax.stairs(top, edges, baseline=floor, fill=True, color=shade, lw=0)
            strip = np.where(on_path[:, members].any(axis=1), STRIP[1], STRIP[0])
            ax.stairs(strip, edges, baseline=STRIP[0], fill=True, color=shade, lw=0)
            floor = top
        _label_steps(ax, problem, steps)
        ax.set_yticks([sum(STRIP) / 2, 0, 0.5, 1], ["best path", "0", "0.5", "1"])
        part = f": steps {steps[0]:,} to {steps[-1]:,} of {count:,}" if len(steps) < count else " at each step"
        ax.set(xlim=edges[[0, -1]], ylim=(STRIP[0], 1), title=f"{heading_of(answer)}{subject}{part}")
        ax.spines[:].set_visible(False)
        legend_below(ax, [Patch(color=shade, label=name) for name, shade, _ in bands])
        return figure_of(ax)


def _label_steps(ax: Axes, problem: SequenceProblem, steps: range) -> None:
    timeline, few = problem.timeline, len(steps) <= MOST_LABELS
    seen = [problem.seen_at(step) for step in steps] if few and not problem.spec.step_columns.by_name else []
    if timeline.labels is not None or not any(seen):
        _mark_labels(ax, timeline)
        return
    texts = [label(text, 62 // len(steps)) or "?" for text in seen]
    ax.set_xticks(steps, [f"{step}\n{text}" for step, text in zip(steps, texts, strict=True)])
    ax.vlines(np.array(steps[1:]) - 0.5, STRIP[0], 1, color="white", lw=2)
    ax.set_xlabel("step, and what was seen")


def _mark_labels(ax: Axes, timeline: Timeline) -> None:
    """On an axis of positions, write the labels of a few steps."""

    def text(step: float, _: int) -> str:
        return label(timeline.label(int(step)), 14) if 0 <= step < len(timeline) else ""

    ax.xaxis.set_major_locator(MaxNLocator("auto" if timeline.labels is None else 4, integer=True, min_n_ticks=1))
    ax.xaxis.set_major_formatter(FuncFormatter(text))
    ax.set_xlabel(label(timeline.to_index().name or ""))


def regimes(
    model: Spec | Fitted,
    sequence: Evidence,
    *,
    times: ArrayLike | None = None,
    dimension: Name | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A numeric series, coloured by the most probable path, with the mean of the state at each step.

    `dimension` is the name or position of a column, by default the first numeric one. The steps are placed by
    `times`, by default the index of a Series or DataFrame.
    """
    problem = stepped(problem_of(model.model if isinstance(model, Fitted) else model, sequence))
    if problem is None:
        raise NotApplicable("This plot takes a model of sequences that emits numbers.")
    shown = problem.numeric_series(dimension)
    at, (path, states) = _places(problem.timeline, times), _best_path(problem, shown.parents)
    means, variances = (moment[:, shown.column] for moment in shown.family.moments())
    with panel(ax, 7.2, 3.4) as ax:
        ax.plot(at, shown.values, color=FAINT, lw=1)
        ax.plot(at, means[path], drawstyle="steps-mid", color=MUTED, lw=1)
        dots = []
        for k in np.unique(path):
            style: dict[str, Any] = {"color": SERIES[k % len(SERIES)], "ms": 4.5 if len(path) < 300 else 2}
            name = f"{label(states[k], 24)}: mean {means[k]:.4g}, sd {np.sqrt(variances[k]):.3g}"
            dots += ax.plot(at[path == k], shown.values[path == k], "o", label=name, **style)
        if at.dtype.kind == "M":
            ax.xaxis.set_major_locator(locator := AutoDateLocator())
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        if times is None:
            ax.set_xlabel(label(problem.timeline.to_index().name or ""))
        if len(dots) <= len(SERIES):
            legend_below(ax, dots)
        ax.set(ylabel=label(shown.title), title="The most probable state at each step")
        return figure_of(ax)


def _best_path(problem: SequenceProblem, parents: Sequence[int]) -> tuple[Ints, list[str]]:
    """The number of the joint state of these variables at each step, and a name for each such state."""
    best, steps = best_state(problem).states, range(len(problem.timeline))
    states = [problem.variables.states[v] for v in parents]
    path: Ints = np.zeros(len(steps), np.int64)
    for v, own in zip(parents, states, strict=True):
        position = {state: s for s, state in enumerate(own)}
        path = path * len(own) + np.array([position[best[problem.names_at(step)[v]]] for step in steps])
    return path, [", ".join(map(str, joint)) for joint in product(*states)]


def _places(timeline: Timeline, times: ArrayLike | None) -> NDArray[np.generic]:
    """Where each step lies on the axis. An index that is neither numbers nor dates gives way to positions."""
    import pandas as pd

    index = timeline.to_index() if times is None else pd.Index(times)
    if len(index) != len(timeline):
        raise OptionError(f"`times` needs one entry for each of the {len(timeline):,} steps.")
    if isinstance(index, pd.PeriodIndex):  # Matplotlib cannot draw the periods of pandas
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_numpy()
    return index.to_numpy() if times is not None or index.dtype.kind in "iuf" else np.arange(len(index))
