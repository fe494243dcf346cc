"""How methods work: Monte Carlo error, running estimates, transition matrices, and the cost of exact inference."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bridge.answers.elimination_steps import EliminationSteps
from bridge.answers.traces import draws_in
from bridge.core.errors import OptionError
from bridge.core.names import Name, Names
from bridge.report.style import (
    INK,
    METHODS,
    MUTED,
    SERIES,
    canvas,
    colour,
    figure_of,
    label,
    legend_below,
    marker,
    panel,
)

if TYPE_CHECKING:
    from bridge.answers.answer import Answer
    from bridge.answers.expectation import Expectation
    from bridge.answers.transition_matrix import TransitionMatrix

MOST_LABELLED_STATES = 16


def monte_carlo_error(runs: Mapping[str, Sequence[Expectation]], exact: float, *, ax: Axes | None = None) -> Figure:
    """For each labelled list of estimates: their root mean square error, and their standard error, by draws."""
    _require_labelled(runs, "lists of results of `expect`")
    with panel(ax) as ax:
        for (name, estimates), shade in zip(runs.items(), cycle(SERIES), strict=False):
            draws, values, errors = np.array([(one.draws or 0, one.value, one.standard_error) for one in estimates]).T
            sizes = np.unique(draws)
            actual = [np.sqrt(np.mean((values[draws == size] - exact) ** 2)) for size in sizes]
            ax.plot(sizes, actual, "o", color=shade, label=f"{label(name)}: actual error")
            reported = [errors[draws == size].mean() for size in sizes]
            ax.plot(sizes, reported, color=shade, label=f"{label(name)}: standard error")
        ax.set(xscale="log", yscale="log", xlabel="draws", ylabel="error", title="Monte Carlo error")
        ax.grid()
        legend_below(ax)
        return figure_of(ax)


def running_estimates(
    answers: Mapping[str, Answer], variable: Name, state: Name, exact: float | None = None, *, ax: Axes | None = None
) -> Figure:
    """Each labelled sampler's estimate of P(variable = state), from the draws of all its chains so far."""
    _require_labelled(answers, "answers of samplers")
    with panel(ax) as ax:
        for (name, answer), shade in zip(answers.items(), cycle(SERIES), strict=False):
            draws = draws_in(answer.trace) if answer.trace is not None else {}
            if not draws:
                raise OptionError(f"{name!r} has no draws. Pass answers of samplers.")
            sampled = Names(list(draws))
            states = draws[sampled[sampled.position(variable, "sampled variable")]]
            hits = (states == Names(list(answer[variable])).position(state, "state")).mean(axis=0)
            counts = np.arange(1, len(hits) + 1)
            ax.plot(counts, hits.cumsum() / counts, color=METHODS.get(name, (shade,))[0], label=label(name))
        if exact is not None:
            ax.axhline(exact, color=INK, linestyle="--", linewidth=1, label="exact")
        event = f"P({label(variable)} = {label(state)})"
        ax.set(xscale="log", xlabel="draws a chain", ylabel=event, title="Running estimates")
        legend_below(ax)
        return figure_of(ax)


def transitions(matrices: Mapping[str, TransitionMatrix]) -> Figure:
    """Each labelled transition matrix, above its net flows p(i) T(i, j) - p(j) T(j, i). Detailed balance is blank."""
    _require_labelled(matrices, "results of `transition_matrix`")
    flows = [one.target[:, None] * one.matrix for one in matrices.values()]
    reach = max(1e-3, *(one.balance_error for one in matrices.values()))
    with canvas(2.0 * len(matrices) + 2, 5.4) as figure:
        axes = figure.subplots(2, len(matrices), squeeze=False)
        for (name, one), flow, (above, below) in zip(matrices.items(), flows, axes.T, strict=True):
            chances = above.imshow(one.matrix, cmap="Blues", vmin=0, vmax=1)
            net = below.imshow(flow - flow.T, cmap="RdBu_r", vmin=-reach, vmax=reach)
            above.set_title(f"{label(name)}\nspectral gap {one.spectral_gap:.2g}")
            below.set_title("detailed balance" if one.detailed_balance else "no detailed balance")
            if one.detailed_balance:
                below.text(0.5, 0.5, "no net flow", color=MUTED, ha="center", va="center", transform=below.transAxes)
            varying = [key for key, first in one.states[0].items() if any(state[key] != first for state in one.states)]
            for ax in (above, below):
                ax.spines[:].set_visible(True)
                ax.set(xlabel="to", ylabel=f"from ({label(', '.join(map(str, varying)), 40)})")
                if len(one.states) <= MOST_LABELLED_STATES:
                    names = [label(" ".join(str(state[key]) for key in varying), 16) for state in one.states]
                    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
                    ax.set_yticks(range(len(names)), names, fontsize=7)
                if all(other.states == one.states for other in matrices.values()):
                    ax.label_outer()
        figure.colorbar(chances, ax=axes[0], label="probability", shrink=0.8)
        figure.colorbar(net, ax=axes[1], label="net flow", shrink=0.8)
    return figure


def _require_labelled(given: object, what: str) -> None:
    if not isinstance(given, dict) or not given:
        raise OptionError(f"Pass a dict from labels to {what}.")


RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
WAYS = {"enumeration": "brute force", "elimination": "one elimination for each variable", "propagation": "propagation"}


def operations(
    steps: Mapping[float, EliminationSteps], setting: str = "variables", *, ax: Axes | None = None
) -> Figure:
    """The operations for all marginals. `steps` maps each size of a model to its `bridge.elimination_steps`."""
    if not (
        isinstance(steps, Mapping) and steps and all(isinstance(each, EliminationSteps) for each in steps.values())
    ):
        raise OptionError("Give `steps` as a mapping from each size of a model to its bridge.elimination_steps.")
    with panel(ax, 6.4, 3.9) as ax:
        for column, (method, way) in enumerate(WAYS.items()):
            # Brute force soon passes the largest float, so the axis holds exponents.
            exponents = [math.log10(max(each.operations[column], 1)) for each in steps.values()]
            ax.plot(list(steps), exponents, color=colour(method), marker=marker(method), label=way)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.yaxis.set_major_formatter(lambda power, _: f"10{str(round(power)).translate(RAISED)}")
        ax.set(xlabel=label(setting, 60), ylabel="operations", title="The cost of all marginals")
        ax.grid(axis="y")
        legend_below(ax)
        return figure_of(ax)
