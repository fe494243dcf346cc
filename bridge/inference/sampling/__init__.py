"""Markov chain samplers on factor graphs, and the loop around `pm.sample`."""
