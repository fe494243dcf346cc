from . import field_methods as field_methods
from . import field_queries as field_queries
