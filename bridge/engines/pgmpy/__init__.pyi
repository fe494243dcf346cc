from . import elimination as elimination
from . import propagation as propagation
from .conversion import from_pgmpy as from_pgmpy
from .conversion import to_pgmpy as to_pgmpy
