from . import gibbs as gibbs
from . import junction_tree as junction_tree
from . import loopy as loopy
from . import mean_field as mean_field
from . import starts as starts
