"""Translation between our forms and the models of pgmpy and PyMC."""
