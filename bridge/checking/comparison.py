"""The answers of several methods side by side, each with its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bridge.answers.answer import Answer
from bridge.checking.verdict import Verdict
from bridge.core.display import Reported
from bridge.models.spec import Problem, Spec

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """`verdicts` has every method that was asked for, in order; `answers` lacks those that were skipped or failed.

    `reference` is the exact answer that the others were held against, if one was affordable and won the vote.
    `best_state` is the verdict on the weight of the most probable state, where pgmpy took part. `seed` and `options`
    repeat the run; a seed is drawn if none was given. `evidence` is a copy of what was passed in.
    """

    model: Spec
    evidence: Any
    problem: Problem
    seed: int
    options: Mapping[str, Any]
    answers: Mapping[str, Answer]
    verdicts: Mapping[str, Verdict]
    reference: Answer | None
    best_state: Verdict | None = None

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
