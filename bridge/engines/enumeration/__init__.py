"""The fourth, tiny witness. It reads the spec and the evidence for itself, so it can decide between the engines."""

from bridge.engines.enumeration.dense import on_field
from bridge.engines.enumeration.reading import log_tables
from bridge.engines.enumeration.sums import joint_states, on_discrete, scope_joints

__all__ = ["joint_states", "log_tables", "on_discrete", "on_field", "scope_joints"]
