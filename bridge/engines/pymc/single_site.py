"""Moved to `discrete_samplers`."""

from bridge.engines.pymc.discrete_samplers import single_site as on_discrete  # noqa: F401
