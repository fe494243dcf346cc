"""How much memory and time a job may spend."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from bridge.core.errors import TooLarge
from bridge.core.options import number

#: Seconds that an exact method may be expected to take, unless the user gives `time_limit`.
TIME_LIMIT = 300.0

#: Jobs this small run without asking the system how much memory is free.
ALWAYS_AFFORDABLE = 2**24

# cgroups v1 writes a number above this for no limit.
_NO_LIMIT = 2**62

# (limit, use, statistics, the statistic for file cache that can be reclaimed) under cgroups v2 and v1.
_CONTROL_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


@dataclass(frozen=True)
class Limits:
    """The user's `memory_limit` in bytes and `time_limit` in seconds. None leaves a limit to its default."""

    memory: float | None = None
    time: float | None = None

    @staticmethod
    def checked(memory_limit: object = None, time_limit: object = None) -> "Limits":
        if memory_limit is None and time_limit is None:
            return DEFAULT_LIMITS
        return Limits(
            None if memory_limit is None else number("memory_limit", memory_limit),
            None if time_limit is None else number("time_limit", time_limit),
        )

    def memory_allowed(self, needed: float) -> float:
        """The user's limit, or else half of the memory that is available."""
        if self.memory is not None:
            return self.memory
        if needed <= ALWAYS_AFFORDABLE:
            return ALWAYS_AFFORDABLE
        return min([psutil.virtual_memory().available, *_process_room(), *container_room()]) / 2

    def time_allowed(self, default: float = TIME_LIMIT) -> float:
        return default if self.time is None else self.time

    def require_memory(self, needed: float, what: str, advice: str) -> None:
        """Refuse a job of `needed` bytes that would not fit. `what` is a plural, such as "10,000 draws"."""
        limit = self.memory_allowed(needed)
        if needed > limit:
            raise TooLarge(f"{what} need {in_bytes(needed)}; the limit is {in_bytes(limit)}. {advice}")

    def require_time(self, seconds: float, what: str, advice: str, default: float = TIME_LIMIT) -> None:
        """Refuse a job that is expected to take too long. `what` ends with its verb, as in "The search needs"."""
        limit = self.time_allowed(default)
        if seconds > limit:
            raise TooLarge(f"{what} about {in_seconds(seconds)}; the limit is {in_seconds(limit)}. {advice}")


DEFAULT_LIMITS = Limits()


def with_limits(options: Mapping[str, object]) -> dict[str, object]:
    """A user's options, with `memory_limit` and `time_limit` as the one option `limits`."""
    rest = dict(options)
    limits = Limits.checked(rest.pop("memory_limit", None), rest.pop("time_limit", None))
    return rest | {"limits": limits}


def _process_room() -> list[int]:
    """Bytes left under `ulimit -v`, where the system has such a limit."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return []
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    return [] if limit == psutil.RLIM_INFINITY else [limit - process.memory_info().vms]


def container_room(root: Path = Path("/")) -> list[int]:
    """Bytes left under each Linux control group that holds this process and limits its memory."""
    room = []
    for folder, (limit, used, cached) in _limiting_groups(root):
        with suppress(OSError, ValueError):
            left = int((folder / limit).read_text()) - int((folder / used).read_text())
            statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
            room.append(left + int(statistics.get(cached, 0)))
    return room


@cache
def _limiting_groups(root: Path) -> list[tuple[Path, tuple[str, str, str]]]:
    """Their folders and the names of their files. Looking for them takes as long as a mid-sized query."""
    membership = root / "proc/self/cgroup"
    found = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _CONTROL_FILES:
            continue
        own, files = Path(group.lstrip("/")), _CONTROL_FILES[controller]
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controller / level
            with suppress(OSError, ValueError):  # a level that is not mounted, or whose limit is "max"
                if int((folder / files[0]).read_text()) < _NO_LIMIT:
                    found.append((folder, files))
    return found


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
