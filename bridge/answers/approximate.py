"""What the variational methods return."""

from dataclasses import dataclass
from functools import cached_property

from bridge.answers.answer import Answer
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, TooLarge
from bridge.engines.builtin.form import Form
from bridge.engines.methods import METHODS
from bridge.queries.infer import run

#: `kl` is None where the exact answer is expected to take more seconds than this.
KL_TIME_LIMIT = 2.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VariationalAnswer(Answer):
    """An approximation q, fitted in `iterations` sweeps or gradient steps.

    `histories` has the course of the ELBO for each start, and `history` is that of the start which was kept.
    """

    form: Form
    history: Floats
    histories: tuple[Floats, ...]
    iterations: int

    @cached_property
    def kl(self) -> float | None:
        """KL(q, posterior) = log Z - ELBO. The exact log Z is computed on first use, if it is affordable."""
        try:
            exact = run(METHODS["exact"], self.form, time_limit=KL_TIME_LIMIT)
        except (TooLarge, NotApplicable):
            return None
        if exact.doubt or exact.log_z is None or self.elbo is None:
            return None
        return max(exact.log_z - self.elbo, 0.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoopyAnswer(Answer):
    """Beliefs after `iterations` sweeps. `residuals` has the largest inconsistency met in each; `log_z` is Bethe's."""

    residuals: Floats
    iterations: int
    damping: float
