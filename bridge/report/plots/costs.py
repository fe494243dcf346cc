"""What exact inference costs as a model grows."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bridge.core.errors import OptionError
from bridge.report.style import colour, figure_of, label, legend_below, marker, panel

RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
WAYS = {"enumeration": "brute force", "elimination": "one elimination for each variable", "propagation": "propagation"}


def operations(steps: Mapping[float, Any], setting: str = "variables", *, ax: Axes | None = None) -> Figure:
    """The operations for all marginals. `steps` maps each size of a model to its `bridge.elimination_steps`."""
    if not (isinstance(steps, Mapping) and steps and all(hasattr(each, "operations") for each in steps.values())):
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
