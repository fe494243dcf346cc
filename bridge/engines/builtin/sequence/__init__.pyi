from . import chain as chain
from . import chain_batches as chain_batches
from . import smoothing as smoothing
