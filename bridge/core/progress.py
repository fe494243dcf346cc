"""Progress bars, on standard error and only when that is a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bridge.core.arrays import Floats

Result = TypeVar("Result")

_on_screen = threading.Lock()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs, and yield a function that advances it by an amount of `total`.

    Only the outermost of nested bars is shown.
    """
    if not (sys.stderr and sys.stderr.isatty() and _on_screen.acquire(blocking=False)):
        yield lambda amount: None
        return
    try:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        label = TextColumn("{task.description}", markup=False)
        columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            task = bars.add_task(description, total=total)
            yield lambda amount: bars.advance(task, amount)
    finally:
        _on_screen.release()


def watched(job: Callable[[], Result], description: str, total: float, meter: Floats) -> Result:
    """Run compiled code on another thread, so that this one can show progress and hear Ctrl-C.

    The job counts its work in `meter[0]`, and must return soon after `meter[1]` is set.
    """
    from concurrent.futures import ThreadPoolExecutor, wait

    with progress(description, total) as advance:
        pool = ThreadPoolExecutor(1)
        future, shown = pool.submit(job), 0.0
        try:
            while not wait([future], timeout=0.1).done:
                done = float(meter[0])
                advance(done - shown)
                shown = done
        finally:
            meter[1] = not future.done()
            pool.shutdown(wait=False)  # the job may be in the middle of compiling
        return future.result()
