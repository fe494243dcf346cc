"""Keeps the chatter of pgmpy, PyMC and ArviZ from users: our verdicts say what matters in it.

Only those libraries' loggers and the warnings listed here are silenced. All other warnings surface.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

LIBRARIES = ("pgmpy", "pymc", "pytensor", "arviz", "numba", "xarray")

#: (message, category, module) of the warnings that are dropped.
CHATTER: tuple[tuple[str, type[Warning], str], ...] = (
    ("", Warning, "|".join(LIBRARIES)),
    # A library may attribute its advice to the line that called it.
    ("", UserWarning, r"bridge\."),
    ("", FutureWarning, r"bridge\."),
    ("", DeprecationWarning, r"bridge\."),
    # NumPy, when a library meets a constant chain or a density of zero. We check the results instead.
    (r"(divide by zero|invalid value|overflow|underflow) encountered", RuntimeWarning, ""),
    (r"Degrees of freedom|Mean of empty slice|All-NaN", RuntimeWarning, ""),
)

_guard, _pytensor = threading.Lock(), threading.RLock()
_quiet_threads: list[int] = []
_filters = ExitStack()


@contextmanager
def quiet() -> Iterator[None]:
    """Wrap imports of the libraries, and calls. Threads share the warning filters, so the last restores them."""
    with _guard:
        if not _quiet_threads:
            _filters.enter_context(warnings.catch_warnings())
            _filter_loggers()
        _quiet_threads.append(threading.get_ident())
        for message, category, module in CHATTER:  # each time, since a library may have put its own filter in front
            warnings.filterwarnings("ignore", message, category, module)
    try:
        yield
    finally:
        with _guard:
            _quiet_threads.remove(threading.get_ident())
            if not _quiet_threads:
                _filters.close()


@contextmanager
def using_pytensor() -> Iterator[None]:
    """`quiet`, for one thread at a time: PyMC and PyTensor change global settings while they build and compile."""
    with _pytensor, quiet():
        yield


def _filter_loggers() -> None:
    """A logger's filter does not cover its children, so each gets it. It lets pass what other threads log."""
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.startswith(LIBRARIES) and isinstance(logger, logging.Logger):
            logger.addFilter(_from_elsewhere)


def _from_elsewhere(record: logging.LogRecord) -> bool:
    return threading.get_ident() not in _quiet_threads
