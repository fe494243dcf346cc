"""Moved to `crf_training`."""

from bridge.learning.crf_training import fit_crf as fit_crf
