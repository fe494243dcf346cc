from . import continuous_advi as continuous_advi
from . import continuous_samplers as continuous_samplers
from . import discrete_advi as discrete_advi
from . import discrete_samplers as discrete_samplers
from . import mixed_sampler as mixed_sampler
from . import user_models as user_models
