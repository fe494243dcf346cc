"""The PyMC engine: a translation, and PyMC's own samplers and ADVI.

The modules listed in `__init__.pyi` are imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
