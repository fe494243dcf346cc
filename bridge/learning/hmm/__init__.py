"""Fitting hidden Markov models, by EM, NUTS and ADVI."""
