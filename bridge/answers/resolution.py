"""Moved to `convergence`."""

from bridge.answers.convergence import LEVEL, RESOLUTION, advice_for, critical_value, half_width, shortfall

__all__ = ["LEVEL", "RESOLUTION", "advice_for", "critical_value", "half_width", "shortfall"]
