"""What an HMM shows in each hidden state, and what a network measures for each joint state of some parents."""

from bridge.models.emissions.categorical import Categorical
from bridge.models.emissions.family import Emissions, FieldReader
from bridge.models.emissions.gaussian import Gaussian
from bridge.models.emissions.learner import Learner, Prior
from bridge.models.emissions.mixed import Mixed
from bridge.models.emissions.poisson import Poisson

#: The families by the name that they have in a model file, and in the `emissions` option of `fit`.
FAMILIES: dict[str, type[Emissions]] = {
    "Categorical": Categorical,
    "Gaussian": Gaussian,
    "Poisson": Poisson,
    "Mixed": Mixed,
}

__all__ = ["FAMILIES", "Categorical", "Emissions", "FieldReader", "Gaussian", "Learner", "Mixed", "Poisson", "Prior"]
