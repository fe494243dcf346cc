"""Write a graphical model once; get exact, sampled and variational answers, and a verdict on which to trust.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that `import bridge` loads no
heavy library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
