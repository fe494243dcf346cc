"""Moved to `metropolis_step`."""

from bridge.engines.pymc.metropolis_step import MetropolisHastings, Proposal, checked_proposal

__all__ = ["MetropolisHastings", "Proposal", "checked_proposal"]
