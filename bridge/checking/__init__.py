"""Verdicts, and the comparison of methods."""
