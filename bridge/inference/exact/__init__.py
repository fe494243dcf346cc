"""Exact methods on factor graphs."""
