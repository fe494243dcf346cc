"""Fitting a spec to data."""
