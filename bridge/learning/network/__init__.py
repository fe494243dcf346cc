"""Learning Bayesian networks."""
