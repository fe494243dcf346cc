"""Moved to `discrete_samplers`."""

from bridge.engines.pymc.discrete_samplers import metropolis as on_discrete  # noqa: F401
