from . import continuous_queries as continuous_queries
from . import gaussian as gaussian
from . import gibbs as gibbs
from . import junction_tree as junction_tree
from . import loopy as loopy
from . import mean_field as mean_field
from . import quadrature as quadrature
from . import smoothing as smoothing
