"""What an HMM shows in each hidden state."""

from bridge.models.emissions.categorical import Categorical
from bridge.models.emissions.family import Emissions
from bridge.models.emissions.gaussian import Gaussian
from bridge.models.emissions.poisson import Poisson

__all__ = ["Categorical", "Emissions", "Gaussian", "Poisson"]
