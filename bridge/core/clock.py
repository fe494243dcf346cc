"""Keeping to a time limit where the cost of a job cannot be counted beforehand, as with a user's own density."""

import math
import time

from bridge.core.errors import TooLarge
from bridge.core.limits import in_seconds


class Clock:
    """Measures the processor time of this thread, so that other work on the machine does not change a result."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit, self.started = math.inf if limit is None else limit, time.thread_time()

    @property
    def spent(self) -> float:
        return time.thread_time() - self.started

    @property
    def left(self) -> float:
        return self.limit if self.limit == math.inf else self.limit - self.spent

    def require(self, seconds: float, what: str, advice: str = "Raise `time_limit`.") -> None:
        """Refuse to go on with a job that needs this many more seconds. `what` is its name, such as "nuts"."""
        if seconds > self.left:
            needed = f"about {in_seconds(self.spent + seconds)}" if seconds else "more time"
            raise TooLarge(f"{what} would need {needed} on this model; the limit is {in_seconds(self.limit)}. {advice}")
