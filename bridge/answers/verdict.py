"""How far an answer can be trusted, and the answers of several methods side by side with their verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bridge.answers.answer import Answer
from bridge.core.display import Displayed, Reported
from bridge.core.errors import BridgeError, NotApplicable, TooLarge
from bridge.core.names import Name
from bridge.models.spec import Evidence, Problem, Spec

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["agrees", "passes", "biased", "unconverged", "disagrees", "unchecked", "skipped", "failed"]

#: Variables, each with its state. A continuous variable has None.
Event = Mapping[Name, Name | None]


@dataclass(frozen=True)
class Verdict(Displayed):
    """A status, and its reason in words.

    `against` names the method that the answer was held against, and `max_error` is the largest error of a marginal.
    `threshold` is the largest error that was allowed; for a sampler, that is how far chance may have carried it.
    `blamed` is the event that the reason finds fault with.
    """

    status: Status
    reason: str
    max_error: float | None = None
    threshold: float | None = None
    blamed: Event = field(default_factory=dict, hash=False)
    against: str | None = None


class Flaw(NamedTuple):
    """Something that a test found: one or more full sentences, and the event that they are about."""

    text: str
    blamed: Event


def verdict_on(error: Exception) -> Verdict:
    """The verdict on a method that gave no answer."""
    if isinstance(error, TooLarge | NotApplicable):
        return Verdict("skipped", str(error))
    return Verdict("failed", str(error) if isinstance(error, BridgeError) else f"{type(error).__name__}: {error}")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """`verdicts` has every method that was asked for, in order; `answers` lacks those that were skipped or failed.

    `reference` is the exact answer that the others were held against, if one was affordable and won the vote.
    `best_state` is the verdict on the states that `most_probable` returns, where pgmpy took part. `seed` and `options`
    repeat the run; a seed is drawn if none was given. `evidence` is a copy of what was passed in. `named` is false
    where the methods were the default ones.
    """

    model: Spec
    evidence: Evidence
    problem: Problem
    seed: int
    options: Mapping[str, Any]
    answers: Mapping[str, Answer]
    verdicts: Mapping[str, Verdict]
    reference: Answer | None
    best_state: Verdict | None = None
    named: bool = True

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(f'{name} {verdict.status}' for name, verdict in self.verdicts.items())}>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each method."""
        import pandas as pd

        measures = ["seconds", "log_z", "elbo", "ess", "r_hat"]
        rows = [
            {"method": name, "status": verdict.status, "max_error": verdict.max_error}
            | {measure: getattr(self.answers.get(name), measure, None) for measure in measures}
            | {"reason": verdict.reason}
            for name, verdict in self.verdicts.items()
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(["max_error", *measures], float))
