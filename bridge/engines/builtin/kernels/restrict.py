"""Moved to factors.py."""

from bridge.engines.builtin.kernels.factors import restrict

__all__ = ["restrict"]
