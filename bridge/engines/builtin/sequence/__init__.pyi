from . import chain as chain
from . import chain_batches as chain_batches
from . import leaving_out as leaving_out
from . import smoothing as smoothing
