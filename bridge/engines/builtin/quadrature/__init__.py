"""Adaptive integration of a density of up to three variables."""
