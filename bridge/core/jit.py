"""The decorator that compiles kernels.

Numba's cache notices a change to a kernel's own file only. After editing a kernel that another file's kernels
call, run `make clean`.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba
from numba.core import event

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Lets sums be reordered, so that they vectorize, while infinities keep their meaning.
_REORDERED_SUMS = {"reassoc", "contract"}


@overload
def compiled(function: Kernel, /) -> Kernel: ...
@overload
def compiled(*, inline: bool = False, reorder: bool = False, allocates: bool = True) -> Callable[[Kernel], Kernel]: ...
def compiled(function: Any = None, /, *, inline: bool = False, reorder: bool = False, allocates: bool = True) -> Any:
    """Compile on first call, cache on disk, and release the interpreter lock while running.

    Where the package's folder is read-only, Numba caches in the user's cache folder. A kernel that neither makes
    nor returns an array can say `allocates=False`: it then counts no references, which speeds up small calls.
    """
    decorate = numba.njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        forceinline=inline,
        fastmath=_REORDERED_SUMS if reorder else False,
        no_cfunc_wrapper=True,
        _nrt=allocates,
    )
    return decorate if function is None else decorate(function)


class _CompilationNotice(event.Listener):
    """Explains the pause of a first run, once, to someone at a terminal."""

    given = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.given and ours.startswith("bridge.") and sys.stderr and sys.stderr.isatty():
            self.given = True
            print("Compiling for this machine; later runs reuse the result.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
