from . import dynamic_queries as dynamic_queries
from . import smoothing as smoothing
