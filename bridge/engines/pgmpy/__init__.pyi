from . import elimination as elimination
from . import propagation as propagation
from .translation import from_pgmpy as from_pgmpy
from .translation import to_pgmpy as to_pgmpy
