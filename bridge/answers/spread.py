"""How well draws of continuous variables pin down their means and sds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import Diagnostics, critical_value, diagnose
from bridge.core.arrays import Floats

#: The largest half-width, in sds, that a simultaneous interval for a mean or an sd may have.
RESOLUTION = 0.05

#: For each variable, the intervals allow for this many tests: its mean, sd, shape and correlations.
TESTS_EACH = 8


class Spread(NamedTuple):
    """`diagnostics` covers each variable, and then each one's squared distance from its mean, both in sds."""

    names: Sequence[object]
    means: Floats
    sds: Floats
    diagnostics: Diagnostics

    @property
    def standard_errors(self) -> Floats:
        return self.sds * self.diagnostics.mcse[: len(self.sds)]

    @property
    def half_width(self) -> float:
        """That of the widest interval. An sd's relative error is half that of the variance."""
        errors = self.diagnostics.mcse / np.repeat([1, 2], len(self.sds))
        return critical_value(TESTS_EACH * len(self.sds)) * float(errors.max())

    def doubt(self, advice: str) -> str | None:
        for v in np.flatnonzero(self.sds == 0)[:1]:
            return f"{self.names[v]} never changes: the chains are stuck. Check the sampler's moves and its starts."
        return self.diagnostics.doubt(self.label, advice)

    def label(self, quantity: int) -> str:
        moment, v = divmod(quantity, len(self.sds))
        return f"the {('mean', 'sd')[moment]} of {self.names[v]}"


def spread_of(names: Sequence[object], draws: Floats) -> Spread:
    """From `draws[variable, chain, draw]`."""
    means, sds = draws.mean(axis=(1, 2)), np.where(np.ptp(draws, axis=(1, 2)) > 0, draws.std(axis=(1, 2)), 0)
    scores = (draws - means[:, None, None]) / np.where(sds > 0, sds, 1)[:, None, None]
    return Spread(names, means, sds, diagnose(scores, r_hat="rank").joined(diagnose(scores**2)))
