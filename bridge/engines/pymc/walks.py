from bridge.engines.pymc.continuous_samplers import metropolis as metropolis
from bridge.engines.pymc.continuous_samplers import single_site as single_site
