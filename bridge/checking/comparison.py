"""Moved to `verdict`."""

from bridge.checking.verdict import Comparison

__all__ = ["Comparison"]
