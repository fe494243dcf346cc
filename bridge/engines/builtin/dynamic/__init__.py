"""Dynamic networks, which take the sequence form while their joint state is small, and else the graph form."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
