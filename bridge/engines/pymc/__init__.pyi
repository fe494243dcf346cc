from . import continuous_advi as continuous_advi
from . import discrete_advi as discrete_advi
from . import metropolis as metropolis
from . import nuts as nuts
from . import single_site as single_site
from . import walks as walks
