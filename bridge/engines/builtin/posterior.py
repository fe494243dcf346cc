"""Moved to factor_graph.py."""

from bridge.engines.builtin.factor_graph import Posterior, condition

__all__ = ["Posterior", "condition"]
