"""The posterior of a chain model, step by step."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bridge.answers.answer import Answer
from bridge.core.errors import NotApplicable, OptionError
from bridge.engines.builtin.smoothing import best_path
from bridge.models.sequences import ChainProblem
from bridge.report.plots.sources import posterior_of
from bridge.report.readings import seen_at
from bridge.report.style import SERIES, figure_of, label, legend_below, panel
from bridge.report.views.answers import heading_of

MOST_STEPS = 500
#: Up to this many steps, each is labelled with what was seen.
MOST_LABELS = 14
SHADES, OTHERS = (SERIES[1], SERIES[0], *SERIES[2:]), "#dddddd"
# Where the strip of the best path lies, on the axis of probabilities.
STRIP = (-0.17, -0.05)


def chain(
    model: Any,
    evidence: Any = None,
    *,
    answer: Answer | None = None,
    steps: range | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The probability of each state at each step, stacked, above the most probable path.

    It takes a model and its sequence, or a comparison. Of a long chain it shows `steps`, by default the first 500.
    """
    problem, answer, _ = posterior_of(model, evidence, answer)
    if not isinstance(problem, ChainProblem):
        raise NotApplicable("This plot takes an HMM, a Markov chain or a CRF. For a network, use plots.graph.")
    count = len(problem.names)
    if answer is None or len(answer) != count:
        raise NotApplicable("This plot needs an answer for every step of the sequence.")
    steps = range(min(count, MOST_STEPS)) if steps is None else steps
    if not isinstance(steps, range) or steps.step != 1 or not 0 <= steps.start < steps.stop <= count:
        raise OptionError(f"`steps` must be a range of consecutive steps within range({count}), not {steps!r}.")
    beliefs = np.array([list(answer[step].values()) for step in steps])
    path: Any = best_path(problem).states
    on_path = np.array([[path[step] == state for state in problem.variables.shared_states] for step in steps])
    named = np.sort(
        np.argsort(-beliefs.sum(axis=0), kind="stable")[
            : len(SERIES) - (len(problem.variables.shared_states) > len(SERIES))
        ]
    )
    bands = [
        (label(problem.variables.shared_states[s], 16), shade, [s]) for s, shade in zip(named, SHADES, strict=False)
    ]
    if rest := sorted(set(range(len(problem.variables.shared_states))).difference(named)):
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
        part = f": steps {steps[0]:,} to {steps[-1]:,} of {count:,}" if len(steps) < count else ""
        ax.set(xlim=edges[[0, -1]], ylim=(STRIP[0], 1), title=f"{heading_of(answer)} at each step{part}")
        ax.spines[:].set_visible(False)
        legend_below(ax, [Patch(color=shade, label=name) for name, shade, _ in bands])
        return figure_of(ax)


def _label_steps(ax: Axes, problem: ChainProblem, steps: range) -> None:
    seen = [seen_at(problem, step) for step in steps] if len(steps) <= MOST_LABELS else []
    if not any(seen):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel("step")
        return
    room = 62 // len(steps)
    texts = [label(text, room) or "?" for text in seen]
    ax.set_xticks(steps, [f"{step}\n{text}" for step, text in zip(steps, texts, strict=True)])
    ax.vlines(np.array(steps[1:]) - 0.5, STRIP[0], 1, color="white", lw=2)
    ax.set_xlabel("step, and what was seen")
