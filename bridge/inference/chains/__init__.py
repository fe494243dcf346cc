"""Exact inference on chains."""
