"""Evaluating a PyTensor log density, and searching it for modes."""
