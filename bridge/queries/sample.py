"""Independent draws from a model, or from its posterior."""

from typing import TYPE_CHECKING

import numpy as np

from bridge.core.errors import OptionError
from bridge.core.limits import Limits
from bridge.core.options import whole
from bridge.engines.builtin.forms import form_of
from bridge.models.spec import Evidence, Spec
from bridge.queries.infer import explaining_clashes, spec_of

if TYPE_CHECKING:
    import pandas as pd

    from bridge.answers.steps import Sequences


def sample(
    model: Spec,
    count: int,
    evidence: Evidence = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> "pd.DataFrame | Sequences":
    """`count` exact, independent draws.

    A network gives a DataFrame with a column for each variable. A chain gives sequences of `steps` steps, in
    `.states` and `.observations`; with evidence, they are paths drawn from its posterior.
    """
    count, limits = whole("count", count, 1), Limits.checked(memory_limit, time_limit)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    spec = spec_of(model)
    if spec.reads_sequences:
        return form_of(spec, limits).sequences(spec, count, steps, evidence, rng)
    problem = spec.given(evidence)
    if steps is not None:
        raise OptionError("`steps` is the length of a chain's sequences; this model has no steps.")
    with explaining_clashes(problem):
        return form_of(problem, limits).frame(problem, count, rng)
