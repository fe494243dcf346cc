"""Tables in which each parent can cause the effect on its own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError, OptionError, TooLarge

MOST_CAUSES = 24


def noisy_or(strengths: ArrayLike, leak: float = 0.0, *, present: int = 1) -> Floats:
    """The table of a binary effect: P(absent) = (1 - leak) * the product of (1 - strength) over present causes.

    `strengths` has a probability for each parent, in order. `present` is the position of the state "present" in the
    effect and in every parent: 1 for states such as ["no", "yes"], and 0 for ["yes", "no"].
    """
    causes, background = checks.numbers(strengths, "the strengths"), checks.numbers(leak, "the leak")
    if causes.ndim != 1 or background.ndim != 0:
        raise ModelError("Give a list with one strength for each parent, and one number for the leak.")
    for chance in (*causes, background):
        if not 0 <= chance <= 1:
            raise ModelError(f"Strengths and the leak are probabilities, from 0 to 1, so {chance:g} cannot be one.")
    if isinstance(present, bool) or present not in (0, 1):
        raise OptionError(f"`present` is the position of a state, 0 or 1, not {present!r}.")
    if len(causes) > MOST_CAUSES:
        raise TooLarge(
            f"A table over {len(causes)} causes has 2^{len(causes) + 1} entries; the limit is {MOST_CAUSES} causes. "
            "Split them into groups, each with a noisy-OR of its own, and join those with strengths of 1."
        )
    table = noisy_max([np.array([[1, 0], [1 - p, p]]) for p in causes], np.array([1 - background, background]))
    return table if present else np.flip(table)


def noisy_max(effects: Sequence[Floats], leak: Floats) -> Floats:
    """The table of the highest of the levels that each parent, and the leak, bring about independently.

    `effects[i]` is [state of parent i, level], and `leak` is [level], with the lowest level first. The maximum of
    two has P(max = y) = P(a = y) P(b <= y) + P(a < y) P(b = y), which subtracts nothing, so rare levels keep their
    digits.
    """
    table = leak
    for effect in effects:
        so_far = table[..., np.newaxis, :]
        below = np.zeros_like(so_far)
        below[..., 1:] = np.cumsum(so_far[..., :-1], axis=-1)
        table = so_far * np.cumsum(effect, axis=-1) + below * effect
    return table
