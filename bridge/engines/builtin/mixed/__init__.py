"""The mixed form: a graph of discrete variables, whose tables move with continuous ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
