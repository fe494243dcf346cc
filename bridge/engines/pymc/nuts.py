from bridge.engines.pymc.continuous_samplers import nuts

on_density = nuts
