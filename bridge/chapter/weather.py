"""The chapter's HMM: the weather abroad, seen through whether a friend goes out."""

from bridge.models.emissions import Categorical
from bridge.models.hmm import HMM, Observed


def weather(*, chinese: bool = False, pinned: bool = False) -> tuple[HMM, list[str | None] | Observed]:
    """The hidden weather, and a week of a friend's comings and goings.

    The third day is missing; with `pinned`, its weather is known to be sunny. `chinese` gives the original names.
    """
    sunny, cloudy, out, home = ("晴", "阴", "出去", "在家") if chinese else ("sunny", "cloudy", "out", "home")
    model = HMM(
        states=[sunny, cloudy],
        start=[1, 0],
        transitions=[[0.7, 0.3], [0.5, 0.5]],
        emissions=Categorical([out, home], [[0.7, 0.3], [0.1, 0.9]]),
    )
    week = [out, home, None, home, home, home, out]
    return model, Observed(week, states={2: sunny}) if pinned else week
