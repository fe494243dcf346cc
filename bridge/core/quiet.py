"""Keeps the chatter of pgmpy, PyMC and ArviZ from users: our verdicts say what matters in it.

Python's switches for warnings and logging belong to the whole process. So one filter for each is put in place while
any thread is inside `quiet`, and it drops only what those threads emit.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_guard, _pytensor = threading.Lock(), threading.RLock()
_quiet_threads: list[int] = []
_filters = ExitStack()


@contextmanager
def quiet() -> Iterator[None]:
    """Silence this thread's warnings and log records inside the block. Wrap imports of the libraries, and calls."""
    with _guard:
        if not _quiet_threads:
            _install_filters()
        _quiet_threads.append(threading.get_ident())
        # A library may have put a filter of its own in front since.
        warnings.simplefilter("ignore", _FromQuietThread)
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


class _ByThread(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return threading.get_ident() in _quiet_threads


class _FromQuietThread(Warning, metaclass=_ByThread):
    """The category of every warning that a quiet thread raises."""


def _install_filters() -> None:
    _filters.enter_context(warnings.catch_warnings())
    make_record = logging.getLogRecordFactory()

    def lowered_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if threading.get_ident() in _quiet_threads:
            record.levelno = logging.NOTSET - 1  # below every handler's level
        return record

    logging.setLogRecordFactory(lowered_record)
    _filters.callback(logging.setLogRecordFactory, make_record)
