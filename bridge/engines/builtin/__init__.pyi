from . import clash as clash
from . import continuous_queries as continuous_queries
from . import field as field
from . import graph as graph
from . import quadrature as quadrature
from . import sequence as sequence
