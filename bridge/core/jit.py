"""The decorator for kernels: loops over plain arrays, which Numba compiles once their work repays it.

Compiling a kernel takes seconds, and loading a compiled one means importing Numba. Python runs the same source on a
small job in milliseconds. So each kernel says how much work a call is, and that settles, before the call, which of the
two runs it. Work is counted and never timed. Its unit is one pass through an innermost loop, about a microsecond of
Python's; a call of NumPy is a few.

BRIDGE_COMPILE=always in the environment compiles every kernel on its first call, and BRIDGE_COMPILE=never none.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial, update_wrapper
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, overload

import numpy as np

from bridge.core.quiet import quiet

Function = TypeVar("Function", bound=Callable[..., Any])

#: The work that all kernels together do in Python before it pays to import Numba and load what it has cached.
LOADING = 400_000

#: What compiling costs, as work: to start the compiler, and for each byte of code in a kernel or called by it.
STARTING, PER_BYTE = 700_000, 500

#: A kernel is compiled when one job gives it this share of that cost, which is less than all since later runs gain too.
JOB_SHARE = 0.5

#: Among small jobs the pause would be felt, so a stream of them must come to this many times the cost.
STREAM_SHARE = 5

# Lets sums be reordered, so that they vectorize, while infinities keep their meaning.
_REORDERED_SUMS = {"reassoc", "contract"}

_work_in_job: dict["Kernel", float] = {}
_repeats = ContextVar("repeats", default=1)


def new_job() -> None:
    """Say that a query begins. The work of earlier ones now counts only as part of a stream."""
    _work_in_job.clear()


@contextmanager
def repeated(times: int) -> Iterator[None]:
    """Say that each call of a kernel inside the block will be made about so many times."""
    token = _repeats.set(times)
    try:
        yield
    finally:
        _repeats.reset(token)


def stretches(most: int) -> Iterator[tuple[int, int]]:
    """Cut `range(most)` into growing pieces, so that a loop which may end at any turn can say what each call costs."""
    first = 0
    while first < most:
        end = min(2 * first + 8, most)
        yield first, end
        first = end


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(
    *,
    work: Callable[..., Any] = ...,
    in_numpy: Callable[..., Any] | None = None,
    only_indexes: bool = False,
    inline: bool = False,
    reorder: bool = False,
    allocates: bool = True,
) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Make a function a kernel. Compiled, it is cached on disk and releases the interpreter lock while it runs.

    - `work` takes the kernel's arguments, and estimates the work of that call in Python. By default it counts the
      entries of their arrays. A kernel that only other kernels call needs none.
    - `in_numpy` is the body that Python runs in place of an innermost loop.
    - `only_indexes` says that the kernel, and all that it calls, only index, slice and loop over the vectors of
      integers and booleans among its arguments. Python then reads them as memoryviews, three times as fast.
    - `allocates=False` suits a kernel that neither makes nor returns an array. It then counts no references, which
      speeds up small calls.
    """
    return partial(Kernel, **options) if function is None else Kernel(function)


def _entries(*arguments: Any) -> int:
    return sum(_entries(*each) if isinstance(each, tuple) else getattr(each, "size", 0) for each in arguments)


class Kernel:
    work_of_all = 0.0

    def __init__(
        self,
        function: FunctionType,
        work: Callable[..., Any] = _entries,
        in_numpy: Callable[..., Any] | None = None,
        only_indexes: bool = False,
        inline: bool = False,
        reorder: bool = False,
        allocates: bool = True,
    ) -> None:
        update_wrapper(self, function)
        self.function, self.work, self.in_numpy, self.only_indexes = function, work, in_numpy, only_indexes
        self.numba_options = {"forceinline": inline, "fastmath": reorder and _REORDERED_SUMS, "_nrt": allocates}
        self.work_done = 0.0
        self.run: Callable[..., Any] = self._decide

    # A method would put a frame of Python's before every call, which is felt on short sequences.
    __call__: Any = property(attrgetter("run"))

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def _decide(self, *arguments: Any) -> Any:
        policy = os.environ.get("BRIDGE_COMPILE")
        if policy == "never" or (policy != "always" and not self._repays(float(self.work(*arguments)))):
            return self.interpret(*arguments)
        result = _heeding_ctrl_c(partial(self._first_call, arguments))
        self.run, Kernel.work_of_all = self.dispatcher, np.inf  # with Numba imported, loading the others is cheap
        return result

    def _repays(self, work: float) -> bool:
        """Count a call's work, and say whether the time has come for compiled code."""
        self.work_done += work
        Kernel.work_of_all += work
        in_job = _work_in_job[self] = _work_in_job.get(self, 0.0) + work
        ahead = (_repeats.get() - 1) * work
        if in_job + ahead > JOB_SHARE * self._cost or self.work_done > STREAM_SHARE * self._cost:
            return True
        return Kernel.work_of_all + ahead > LOADING and self._is_cached

    def _first_call(self, arguments: tuple[Any, ...]) -> Any:
        if not self._is_cached:
            _announce()
        with quiet():  # Numba's compiler saves and restores the warning filters, which is not safe between threads
            return self.dispatcher(*arguments)

    def interpret(self, *arguments: Any) -> Any:
        """Run the kernel in Python. As in compiled code, overflow and division by zero are silent."""
        with np.errstate(all="ignore"):
            return _as_numba_returns(self._in_python(*(_viewed(arguments) if self.only_indexes else arguments)))

    @cached_property
    def _in_python(self) -> Callable[..., Any]:
        return self.in_numpy or self._calling(lambda callee: callee._in_python)

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's version, for Python to call."""
        try:
            return self._jitted(cache=True)
        except RuntimeError:  # neither the package's folder nor the user's cache folder is writable
            return self._jitted()

    @cached_property
    def _in_kernels(self) -> Any:
        """Numba's version, for other kernels to call. Code to unpack Python's objects would be slow to compile."""
        return self._jitted(no_cpython_wrapper=True)

    def _jitted(self, **options: bool) -> Any:
        import numba

        function = self._calling(lambda callee: callee._in_kernels)
        function.__qualname__ = self._name
        jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **self.numba_options, **options)
        return jit(function)

    @cached_property
    def _name(self) -> str:
        """The name in Numba's cache, which heeds neither the other files that a kernel calls nor NUMBA_BOUNDSCHECK."""
        import hashlib

        files = sorted({kernel.function.__code__.co_filename for kernel in self._reach})
        digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files) + _numba_settings())
        return f"{self.function.__name__}_{digest.hexdigest()[:8]}"

    @cached_property
    def _is_cached(self) -> bool:
        """Numba is slow to import, so it is asked only if its cache is in neither of the usual places."""
        source = Path(self.function.__code__.co_filename)
        index = f"{source.stem}.{self._name}-*.py{sys.version_info.major}{sys.version_info.minor}*.nbi"
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            return any(Path(chosen).glob(f"{source.parent.name}_*/{index}"))
        if os.access(source.parent, os.W_OK):
            return any(source.parent.glob(f"__pycache__/{index}"))
        folder = self.dispatcher.stats.cache_path
        return folder is not None and any(Path(folder).glob(index))

    @cached_property
    def _cost(self) -> float:
        return STARTING + PER_BYTE * sum(len(kernel.function.__code__.co_code) for kernel in self._reach)

    @cached_property
    def _callees(self) -> dict[str, "Kernel"]:
        named = {name: self.function.__globals__.get(name) for name in self.function.__code__.co_names}
        return {name: value for name, value in named.items() if isinstance(value, Kernel)}

    @cached_property
    def _reach(self) -> frozenset["Kernel"]:
        """This kernel and all that it calls."""
        return frozenset([self]).union(*(callee._reach for callee in self._callees.values()))

    def _calling(self, version: Callable[["Kernel"], Any]) -> FunctionType:
        """A copy of the function, which calls this version of each other kernel."""
        original = self.function
        namespace = original.__globals__ | {name: version(callee) for name, callee in self._callees.items()}
        return FunctionType(original.__code__, namespace, None, original.__defaults__, original.__closure__)


def _viewed(arguments: tuple[Any, ...]) -> list[Any]:
    """With memoryviews, whose items are Python's own, for the vectors of integers and booleans."""
    viewed = list(arguments)
    for at, each in enumerate(arguments):
        if type(each) is np.ndarray:
            if each.ndim == 1 and each.dtype.kind in "ib":
                viewed[at] = each.data
        elif isinstance(each, tuple):
            viewed[at] = getattr(each, "_make", tuple)(_viewed(each))
    return viewed


def _as_numba_returns(result: Any) -> Any:
    """With Python's numbers in place of NumPy's."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_as_numba_returns, result))
    return result.item() if isinstance(result, np.generic) else result


def _heeding_ctrl_c(job: Callable[[], Any]) -> Any:
    """Only the main thread hears Ctrl-C, and inside LLVM's callbacks it would be lost. So that thread only waits."""
    if threading.current_thread() is not threading.main_thread():
        return job()
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(job).result()
    finally:
        pool.shutdown(wait=False)


@cache
def _numba_settings() -> bytes:
    from importlib.metadata import version

    return f"{version('numba')} {os.environ.get('NUMBA_BOUNDSCHECK', '')}".encode()


@cache
def _announce() -> None:
    """Explain the pause, once, to someone at a terminal."""
    if sys.stderr and sys.stderr.isatty():
        print("Compiling for this machine; later runs reuse the result.", file=sys.stderr)
