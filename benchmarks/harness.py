"""Timing and tables for the benchmarks."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DATA = Path(os.environ.get("BRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))

BY_DEFAULT = "Settings are the defaults, so a kernel is compiled only where its work repays that."


def timed(job: Callable[[], Any], budget: float = 0.5) -> tuple[float, Any]:
    """The fastest of as many runs as fit in `budget` seconds (at least one), and the job's result.

    Compile first: call the job, or a small one like it, once before.
    """
    best, deadline = float("inf"), time.perf_counter() + budget
    while True:
        started = time.perf_counter()
        result = job()
        ended = time.perf_counter()
        best = min(best, ended - started)
        if ended > deadline:
            return best, result


def geometric_mean(ratios: Sequence[float]) -> str:
    return times(statistics.geometric_mean(ratios))


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def how_compiled() -> str:
    policy = os.environ.get("BRIDGE_COMPILE")
    if policy == "always":
        return "Our kernels are compiled on their first call (`BRIDGE_COMPILE=always`)."
    return "No kernel is compiled." if policy == "never" else BY_DEFAULT


@dataclass
class Table:
    """One section of the benchmark page. `method` says what was timed, and how the answers were checked."""

    title: str
    method: str
    columns: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)
    summary: str = ""
    compiled: str = field(default_factory=how_compiled)

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        grid = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return "\n\n".join(
            part for part in (f"## {self.title}", f"{self.method} {self.compiled}", grid, self.summary) if part
        )
