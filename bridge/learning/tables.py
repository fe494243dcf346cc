"""The former place of `bridge.models.estimation`."""

from bridge.models.estimation import NO_DATA, Table, checked_parts

__all__ = ["NO_DATA", "Table", "checked_parts"]
