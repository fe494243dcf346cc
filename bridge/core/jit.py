"""The decorator for kernels: loops over plain arrays that Numba compiles once the work repays it.

Compiling a kernel takes seconds, and loading a compiled one means importing Numba. Python runs the same source on a
small job in milliseconds. So a kernel starts out interpreted, with an allowance of time. A call that outlasts the
allowance is undone and run again compiled, as are all later calls. The arrays that a kernel writes to must therefore
belong to that call alone.

BRIDGE_COMPILE=always in the environment compiles every kernel on its first call, and BRIDGE_COMPILE=never none.
"""

import hashlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, overload

import numpy as np
from numpy.random import Generator

from bridge.core.quiet import quiet

Function = TypeVar("Function", bound=Callable[..., Any])

#: Seconds that all kernels together may be interpreted before it pays to import Numba and look in its cache.
LOADING_SECONDS = 0.1

#: Seconds that one kernel may be interpreted, for each byte of its code and of the code that it calls. That is about a
#: third of the time that compiling takes, since the compiled kernel serves later runs too.
SECONDS_PER_BYTE = 2.5e-4

#: After this many seconds of interpreting in all, a kernel that has been called this often is part of a long loop.
LOOP_SECONDS, LOOP_CALLS = 3.0, 50

#: A call whose arrays hold more entries than this is not tried in the interpreter.
MOST_ENTRIES = 500_000

# Lets sums be reordered, so that they vectorize, while infinities keep their meaning.
_REORDERED_SUMS = {"reassoc", "contract"}

_this_thread = threading.local()


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(
    *, inline: bool = False, reorder: bool = False, allocates: bool = True
) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, *, inline: bool = False, reorder: bool = False, allocates: bool = True) -> Any:
    """Make a function a kernel. Compiled, it is cached on disk and releases the interpreter lock while it runs.

    A kernel that neither makes nor returns an array can say `allocates=False`: it then counts no references, which
    speeds up small calls.
    """
    decorate = partial(Kernel, forceinline=inline, fastmath=_REORDERED_SUMS if reorder else False, _nrt=allocates)
    return decorate if function is None else decorate(function)


class Kernel:
    seconds_in_all = 0.0

    def __init__(self, function: FunctionType, **numba_options: object) -> None:
        update_wrapper(self, function)
        self.function, self.numba_options = function, numba_options
        self.seconds, self.calls = 0.0, 0
        self.run: Callable[..., Any] = self._interpreted_if_cheap

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.run(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def _interpreted_if_cheap(self, *arguments: Any, **keywords: Any) -> Any:
        inputs = list(_leaves((*arguments, *keywords.values())))
        entries = sum(each.size for each in inputs if isinstance(each, np.ndarray))
        while (allowance := self._allowance(entries)) > 0:
            undo, started = _undoing(inputs), time.perf_counter()
            outer = getattr(_this_thread, "deadline", math.inf)
            _this_thread.deadline = started + allowance
            try:
                # A narrow integer wraps round where Numba would widen it, so an overflow is left to Numba too.
                with np.errstate(all="ignore", over="raise"):
                    return _as_numba_returns(self.interpreted(*arguments, **keywords))
            except _OutOfTime:
                undo()
            except Exception:  # such as that of math.log(0), which is -inf in compiled code
                if allowance == math.inf:
                    raise
                undo()
                break
            finally:
                _this_thread.deadline, spent = outer, time.perf_counter() - started
                self.seconds, self.calls = self.seconds + spent, self.calls + 1
                Kernel.seconds_in_all += spent
        if not self._is_cached:
            _announce()
        with quiet():  # Numba's compiler saves and restores the warning filters, which is not safe between threads
            result = self.dispatcher(*arguments, **keywords)
        self.run = self.dispatcher
        return result

    def _allowance(self, entries: int) -> float:
        """Seconds for which this call may be interpreted."""
        if (policy := os.environ.get("BRIDGE_COMPILE")) == "never":
            return math.inf
        if policy == "always" or entries > MOST_ENTRIES:
            return 0.0
        if Kernel.seconds_in_all < LOADING_SECONDS and "numba" not in sys.modules:
            return LOADING_SECONDS - Kernel.seconds_in_all
        in_a_loop = Kernel.seconds_in_all > LOOP_SECONDS and self.calls >= LOOP_CALLS
        if in_a_loop or self._is_cached:
            return 0.0
        return SECONDS_PER_BYTE * sum(len(kernel.function.__code__.co_code) for kernel in self._reach) - self.seconds

    @cached_property
    def interpreted(self) -> Callable[..., Any]:
        """The same code, calling interpreted kernels, and with a `range` that watches the time."""
        namespace = self.function.__globals__ | {name: kernel.interpreted for name, kernel in self._callees.items()}
        return self._copied(namespace | {"range": _timed_range})

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's version. Numba's cache watches only a kernel's own file, so its name covers the others."""
        import numba

        function = self._copied(self.function.__globals__)
        files = sorted({kernel.function.__code__.co_filename for kernel in self._reach})
        digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
        function.__qualname__ = f"{self.function.__name__}_{digest[:8]}"
        jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **self.numba_options)
        try:
            return jit(cache=True)(function)
        except RuntimeError:  # neither the package's folder nor the user's cache folder is writable
            return jit()(function)

    @property
    def _numba_type_(self) -> Any:
        """Lets a kernel that Numba is compiling call this one."""
        return self.dispatcher._numba_type_

    @cached_property
    def _is_cached(self) -> bool:
        folder = getattr(getattr(self.dispatcher, "stats", None), "cache_path", None)
        return folder is not None and any(Path(folder).glob(f"*.{self.dispatcher.__qualname__}-*.nbi"))

    @cached_property
    def _callees(self) -> dict[str, "Kernel"]:
        named = {name: self.function.__globals__.get(name) for name in self.function.__code__.co_names}
        return {name: value for name, value in named.items() if isinstance(value, Kernel)}

    @cached_property
    def _reach(self) -> frozenset["Kernel"]:
        """This kernel and all that it calls, by name or as `module.kernel`."""
        names = self.function.__code__.co_names
        modules = [each for each in map(self.function.__globals__.get, names) if isinstance(each, ModuleType)]
        reached = [*self._callees.values(), *(vars(module).get(name) for module in modules for name in names)]
        return frozenset([self]).union(*(kernel._reach for kernel in reached if isinstance(kernel, Kernel)))

    def _copied(self, namespace: dict[str, Any]) -> FunctionType:
        original = self.function
        return FunctionType(original.__code__, namespace, None, original.__defaults__, original.__closure__)


class _OutOfTime(Exception):
    pass


def _timed_range(*bounds: int) -> range:
    if time.perf_counter() > _this_thread.deadline:
        raise _OutOfTime
    return range(*bounds)


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _undoing(inputs: list[object]) -> Callable[[], None]:
    """A function that puts the arrays and random generators among the inputs back as they are now."""
    arrays = [(each, each.copy()) for each in inputs if isinstance(each, np.ndarray) and each.flags.writeable]
    streams = [(each.bit_generator, each.bit_generator.state) for each in inputs if isinstance(each, Generator)]

    def undo() -> None:
        for array, before in arrays:
            np.copyto(array, before)
        for stream, state in streams:
            stream.state = state

    return undo


def _as_numba_returns(result: Any) -> Any:
    """With Python's numbers in place of NumPy's."""
    if isinstance(result, tuple):
        return getattr(type(result), "_make", tuple)(map(_as_numba_returns, result))
    return result.item() if isinstance(result, np.generic) else result


@cache
def _announce() -> None:
    """Explain the pause, once, to someone at a terminal."""
    if sys.stderr and sys.stderr.isatty():
        print("Compiling for this machine; later runs reuse the result.", file=sys.stderr)
