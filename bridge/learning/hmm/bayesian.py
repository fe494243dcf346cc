"""Moved to `bayesian_fits`."""

from bridge.learning.hmm.bayesian_fits import by_advi as by_advi
from bridge.learning.hmm.bayesian_fits import by_nuts as by_nuts
