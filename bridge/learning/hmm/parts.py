"""Moved to `parameters`."""

from bridge.learning.hmm.parameters import parts_of as parts_of
