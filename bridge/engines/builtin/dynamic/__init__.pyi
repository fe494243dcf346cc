from . import dynamic_queries as dynamic_queries
from . import leaving_out as leaving_out
