"""Moved to `bridge.learning.side_by_side`."""

from bridge.learning.side_by_side import FitComparison as FitComparison
from bridge.learning.side_by_side import compare_fits as compare_fits
