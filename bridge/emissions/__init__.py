"""What an HMM shows in each hidden state, and what a network measures for each joint state of some parents."""

from bridge.emissions.categorical import Categorical
from bridge.emissions.family import Emissions, FieldReader
from bridge.emissions.gaussian import Gaussian
from bridge.emissions.learner import Learner, Prior
from bridge.emissions.mixed import Mixed
from bridge.emissions.poisson import Poisson

#: The families by the name that they have in a model file, and in the `emissions` option of `fit`.
FAMILIES: dict[str, type[Emissions]] = {
    "Categorical": Categorical,
    "Gaussian": Gaussian,
    "Poisson": Poisson,
    "Mixed": Mixed,
}

__all__ = ["FAMILIES", "Categorical", "Emissions", "FieldReader", "Gaussian", "Learner", "Mixed", "Poisson", "Prior"]
