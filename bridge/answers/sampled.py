"""What a sampler returns."""

from dataclasses import dataclass

from bridge.answers.answer import Answer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledAnswer(Answer):
    """An answer from `chains` chains of `draws` draws each, with the smallest ESS and the largest R-hat among them.

    `acceptance_rate` is the share of proposed moves that were accepted.
    """

    chains: int
    draws: int
    ess: float
    r_hat: float
    acceptance_rate: float
