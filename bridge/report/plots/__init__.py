"""Plots. Each returns a Matplotlib figure; those with one panel draw into `ax=` if it is given."""

from bridge.report.plots.accuracy import convergence, elbo
from bridge.report.plots.checkups import residuals
from bridge.report.plots.diagnostics import arviz, autocorrelation, ess, rank, trace
from bridge.report.plots.estimates import errors, marginals
from bridge.report.plots.fitted_models import fits, history
from bridge.report.plots.graph_cards import graph
from bridge.report.plots.mechanics import monte_carlo_error, operations, running_estimates, transitions
from bridge.report.plots.over_time import chain, regimes
from bridge.report.plots.overview import comparison, sweep
from bridge.report.plots.pictures import images, spreads
from bridge.report.plots.sources import save

__all__ = [
    "arviz",
    "autocorrelation",
    "chain",
    "comparison",
    "convergence",
    "elbo",
    "errors",
    "ess",
    "fits",
    "graph",
    "history",
    "images",
    "marginals",
    "monte_carlo_error",
    "operations",
    "rank",
    "regimes",
    "residuals",
    "running_estimates",
    "save",
    "spreads",
    "sweep",
    "trace",
    "transitions",
]
