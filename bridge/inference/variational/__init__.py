"""Approximations on factor graphs, and the loop around `pm.fit`."""
