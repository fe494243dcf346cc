from . import continuous_advi as continuous_advi
from . import continuous_samplers as continuous_samplers
from . import discrete_advi as discrete_advi
from . import metropolis as metropolis
from . import single_site as single_site
from . import user_models as user_models
