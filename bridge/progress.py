"""Progress bars, on standard error and only when that is a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
