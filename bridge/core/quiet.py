"""Keeps the chatter of pgmpy, PyMC and ArviZ from users: our verdicts say what matters in it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[None]:
    """Silence warnings and log records inside the block. Wrap imports of those libraries, and calls to them."""
    # The libraries set their own loggers' levels on import, so only the global switch holds.
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
