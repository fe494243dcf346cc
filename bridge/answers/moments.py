"""What an answer says about continuous variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Marginals
from bridge.core.arrays import Floats
from bridge.core.names import Name, Names
from bridge.models.continuous import Continuous

if TYPE_CHECKING:
    import pandas as pd

#: A marginal's shape is summed up by its shares below these points, in sds from its mean. Each cut is blurred by a
#: normal of sd BLUR, which lets quadrature integrate it.
CUTS, BLUR = (-1.0, 0.0, 1.0), 0.5


class Moment(NamedTuple):
    mean: float
    sd: float


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Marginals):
    """The mean and sd of each variable and, from a sampler, the `standard_errors` of the means."""

    variables: Names
    means: Floats
    sds: Floats
    standard_errors: Floats | None = None

    @classmethod
    def of(cls, form: Continuous, means: Floats, sds: Floats, errors: Floats | None = None) -> "Moments":
        """From those of the free variables. An observed one has its value as mean, and sd 0."""
        return cls(
            form.names, form.filled(means), form.filled(sds, 0), None if errors is None else form.filled(errors, 0)
        )

    @property
    def names(self) -> Names:
        return self.variables

    def __getitem__(self, name: Name) -> Moment:
        v = self.names.position(name)
        return Moment(float(self.means[v]), float(self.sds[v]))

    def only(self, variables: Sequence[int]) -> "Moments":
        kept = list(variables)
        errors = None if self.standard_errors is None else self.standard_errors[kept]
        return Moments(Names([self.names[v] for v in kept]), self.means[kept], self.sds[kept], errors)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.to_numpy()).all())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variable."""
        import pandas as pd

        frame = pd.DataFrame({"variable": np.array(list(self.names), dtype=object), "mean": self.means, "sd": self.sds})
        return frame if self.standard_errors is None else frame.assign(standard_error=self.standard_errors)

    def to_numpy(self) -> Floats:
        """Variables x (mean, sd)."""
        return np.column_stack([self.means, self.sds])


class Profile(NamedTuple):
    """What draws are tested against, for the free variables.

    `shares` is [variable, cut]; `correlations` has one for each of the form's pairs; a kurtosis is E[z^4].
    """

    means: Floats
    sds: Floats
    kurtoses: Floats
    shares: Floats
    correlations: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProfiledAnswer(Answer):
    """An exact answer on continuous variables."""

    profile: Profile


def below(scores: Floats, cut: float) -> Floats:
    """The blurred indicator that a standardized value is below a cut."""
    from scipy.special import ndtr

    return ndtr((cut - scores) / BLUR)
