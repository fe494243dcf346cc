"""Plots. Each returns a Matplotlib figure; those with one panel draw into `ax=` if it is given."""

from bridge.report.plots.saving import save

__all__ = ["save"]
