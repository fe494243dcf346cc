from . import dynamic_queries as dynamic_queries
