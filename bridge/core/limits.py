"""How much memory and time an exact method may spend."""

from contextlib import suppress
from pathlib import Path

import psutil

from bridge.core.errors import TooLarge

#: Seconds that an exact method may be expected to take, unless the user gives `time_limit`.
TIME_LIMIT = 300.0

#: Jobs this small run without asking the system how much memory is free.
ALWAYS_AFFORDABLE = 2**24

# (limit, use, statistics, the statistic for file cache that can be reclaimed) under cgroups v2 and v1.
_CONTROL_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def memory_allowed(memory_limit: float | None, needed: float) -> float:
    """The user's limit, or else half of the memory that is available."""
    if memory_limit is not None:
        return memory_limit
    if needed <= ALWAYS_AFFORDABLE:
        return ALWAYS_AFFORDABLE
    return min([psutil.virtual_memory().available, *_process_room(), *container_room()]) / 2


def require_memory(needed: float, what: str, advice: str, memory_limit: float | None = None) -> None:
    """Refuse a job of `needed` bytes that would not fit. `what` is a plural, such as "10,000 draws"."""
    limit = memory_allowed(memory_limit, needed)
    if needed > limit:
        raise TooLarge(f"{what} need {in_bytes(needed)}; the limit is {in_bytes(limit)}. {advice}")


def _process_room() -> list[int]:
    """Bytes left under `ulimit -v`, where the system has such a limit."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return []
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    return [] if limit == psutil.RLIM_INFINITY else [limit - process.memory_info().vms]


def container_room(root: Path = Path("/")) -> list[int]:
    """Bytes left under each Linux control group that holds this process and limits its memory."""
    membership = root / "proc/self/cgroup"
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _CONTROL_FILES:
            continue
        limit, used, cache = _CONTROL_FILES[controller]
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controller / level
            with suppress(OSError, ValueError):  # a level that is not mounted, or whose limit is "max"
                left = int((folder / limit).read_text()) - int((folder / used).read_text())
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                room.append(left + int(statistics.get(cache, 0)))
    return room


def in_bytes(count: float) -> str:
    """Such as "41 GiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} PiB" if count < float("inf") else "more than 1e300 bytes"


def in_seconds(seconds: float) -> str:
    """Such as "12 minutes"."""
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"
