"""Adaptive integration of a density of up to three variables."""

from bridge.engines.builtin.quadrature.integration import on_density

__all__ = ["on_density"]
