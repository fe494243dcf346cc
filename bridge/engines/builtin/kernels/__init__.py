"""Numba and NumPy on plain arrays: no names, no files, no import from the rest."""
