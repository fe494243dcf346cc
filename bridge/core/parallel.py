"""Independent pieces of work, run through joblib."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_parallel(
    job: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], workers: int | None = None
) -> Iterator[Result]:
    """`job(*each)` for each of the arguments, in order.

    The jobs run on threads, since kernels release the interpreter lock, unless the user has selected another back
    end, as in `with joblib.parallel_config(backend="dask")`. With `workers=1` they run here, one by one.
    """
    if workers == 1:
        return (job(*each) for each in arguments)
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams = get_active_backend(prefer="threads")[0].supports_return_generator  # "multiprocessing" does not
    pool = Parallel(n_jobs=workers or worker_count(), prefer="threads", return_as="generator" if streams else "list")
    return iter(pool(delayed(job)(*each) for each in arguments))


def worker_count() -> int:
    """The `n_jobs` of the user's `joblib.parallel_config`, or else all that the back end has."""
    from joblib.parallel import get_active_backend

    backend, chosen = get_active_backend()
    return backend.effective_n_jobs(chosen or -1)
