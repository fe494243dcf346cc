"""Training a chain CRF by L-BFGS."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from bridge.core.arrays import Floats, Ints
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.names import listing
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.learning.crf.objective import LogLikelihood
from bridge.learning.fitted import Fitted
from bridge.models.crf import CRF
from bridge.models.emissions.categorical import distinct, twins
from bridge.models.sequences import listed, naming_the_sequence

#: Training ends when this many iterations together improve the objective by less than `tolerance` of itself.
PATIENCE = 5


def fit_crf(
    template: CRF,
    data: Any,
    *,
    labels: Any = None,
    l2: float = 1.0,
    all_pairs: bool = False,
    max_iterations: int = 1000,
    tolerance: float = 1e-5,
    seed: int | None = None,
) -> Fitted:
    """Maximize log P(labels | data) - l2 * sum(w ** 2). There is one maximum, so `seed` changes nothing.

    `all_pairs` also gives weights to the (feature, label) and (label, label) pairs that the data never shows.
    `history` holds the penalized log likelihood.
    """
    l2, tolerance = number("l2", l2, most=1e100), number("tolerance", tolerance)
    if not isinstance(all_pairs, bool):
        raise OptionError(f"`all_pairs` is True or False, not {all_pairs!r}.")
    template, inputs, gold = _labelled(template, listed(data, "sequences", "sequence"), labels)
    with naming_the_sequence(inputs, template.given):
        likelihood = LogLikelihood(template, inputs, gold, all_pairs)
    # BLAS threads slow L-BFGS's vector sums down, and would make the last digits depend on the number of cores.
    with threadpool_limits(1, "blas"):
        weights, history, doubt = _maximize(likelihood, l2, whole("max_iterations", max_iterations), tolerance)
    return Fitted(
        model=likelihood.model(weights),
        log_likelihood=history[-1] + l2 * float(np.square(weights).sum()),
        history=history,
        runs=(history,),
        parameters=len(weights),
        observations=len(gold),
        method="lbfgs",
        doubt=doubt,
    )


def _labelled(template: CRF, sequences: Listed, labels: Any) -> tuple[CRF, Sequence[Listed], Ints]:
    """The template with its labels filled in, the checked inputs, and the position of each step's label."""
    if labels is None:
        raise EvidenceError("A CRF learns from labelled sequences: bridge.fit(crf, sequences, labels).")
    labels = listed(labels, "labels", "sequence")
    if len(labels) != len(sequences):
        raise EvidenceError(f"There are {len(sequences)} sequence(s), but labels for {len(labels)}.")

    def checked(pair: tuple[Any, Any]) -> tuple[Listed, Listed]:
        x, tags = template.input(pair[0]), listed(pair[1], "labels")
        if len(x) != len(tags):
            raise EvidenceError(f"There are {len(x)} steps but {len(tags)} labels.")
        return x, tags

    def encoded(tags: Listed) -> Ints:
        gold = template.codes.encode(tags, "label", lambda label, _: template.codes.names.hint(label))
        if gold.max() == len(template.labels):
            raise EvidenceError(f"Step {gold.argmax()} has no label. A CRF needs them all; an HMM does not.")
        return gold

    pairs = list(zip(sequences, labels, strict=True))
    with naming_the_sequence(pairs, checked):
        inputs, tags = zip(*map(checked, pairs), strict=True)
    flat = list(chain.from_iterable(tags))
    if not template.labels:
        template = replace(template, labels=distinct(flat, "label"), transitions=None)
        for group in twins(template.labels):
            raise EvidenceError(
                f"The labels {listing(group)} differ only in case or spaces. Spell them alike or, if they are "
                "different labels, list all labels in the template: bridge.CRF(labels=[...])."
            )
    with naming_the_sequence(tags, encoded):
        return template, inputs, encoded(flat)


def _maximize(
    likelihood: LogLikelihood, l2: float, most: int, tolerance: float
) -> tuple[Floats, tuple[float, ...], str | None]:
    """The weights, the objective at each iteration, and a doubt if it had not settled."""
    # Frequent features curve the objective far more than rare ones; evening out part of that saves iterations.
    scales = (2 * l2 + 0.1 * likelihood.squares + 1e-9) ** -0.25
    history: list[float] = []

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scales
        value, gradient = likelihood(weights)
        value -= l2 * float(weights @ weights)
        if not history:
            history.append(value)
        return -value, (2 * l2 * weights - gradient) * scales

    def settled() -> bool:
        return len(history) > PATIENCE and history[-1] - history[-1 - PATIENCE] < tolerance * max(-history[-1], 1e-3)

    def record(intermediate_result: Any) -> None:
        history.append(-float(intermediate_result.fun))
        advance(1)
        if settled():
            raise StopIteration

    start = likelihood.start / scales
    if not most or not len(start):
        loss(start)
        return likelihood.start, tuple(history), "No iteration was run." if len(start) else None
    options = {"maxiter": most, "maxfun": 20 * most + 20, "ftol": 0.0, "gtol": 1e-9}
    with progress("Training") as advance:
        result = minimize(loss, start, jac=True, method="L-BFGS-B", callback=record, options=options)
    doubt = None
    if not settled() and not result.success and np.abs(result.jac).max() > 1e-4:
        advice = "Raise max_iterations or l2." if result.nit >= most else "Scale the features' values to about 1."
        doubt = f"L-BFGS had not converged after {result.nit:,} iteration(s). {advice}"
    return result.x * scales, tuple(history), doubt
