"""Plots of models, answers and comparisons. The code is in `bridge.report.plots`."""

from bridge.report.plots import *  # noqa: F403
from bridge.report.plots import __all__ as __all__
