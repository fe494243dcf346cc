"""What the variational methods return."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from bridge.answers.answer import Answer
from bridge.core.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Approximation(Answer):
    """Where a run has `converged`, its only possible doubt is that another start settled on another result."""

    iterations: int
    converged: bool = False

    @property
    def unconverged(self) -> bool:
        return self.doubt is not None and not self.converged


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VariationalAnswer(Approximation):
    """An approximation q, fitted in `iterations` sweeps or gradient steps.

    `histories` has the course of the ELBO for each start, and `history` is that of the start which was kept.
    `infer` fills in `exact_log_z`.
    """

    history: Floats
    histories: tuple[Floats, ...]
    exact_log_z: Callable[[], float | None] | None = None

    @cached_property
    def kl(self) -> float | None:
        """KL(q, posterior) = log Z - ELBO. The exact log Z is computed on first use, if it is affordable."""
        if self.exact_log_z is None or self.elbo is None or (log_z := self.exact_log_z()) is None:
            return None
        return max(log_z - self.elbo, 0.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoopyAnswer(Approximation):
    """Beliefs after `iterations` sweeps. `residuals` has the largest inconsistency met in each; `log_z` is Bethe's."""

    residuals: Floats
    damping: float
