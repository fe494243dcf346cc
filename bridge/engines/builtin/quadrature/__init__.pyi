from . import density_queries as density_queries
from . import integration as integration
