"""Conditional random fields on a chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.core import checks
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.checks import frozen, of_shape
from bridge.core.codes import Codes, Listed
from bridge.core.errors import ModelError
from bridge.core.limits import DEFAULT_LIMITS
from bridge.core.names import Name, glimpse
from bridge.core.values import Frozen
from bridge.inputs.sequences import StepColumns
from bridge.inputs.timeline import is_pandas, labels_of_steps
from bridge.models.feature_functions import checked_functions, name_of, tabulated
from bridge.models.features import LARGEST, Vocabulary
from bridge.models.sequences import ChainProblem, ChainSpec, listed, naming_the_sequence, starts_of_one
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CRF(ChainSpec):
    """P(labels | x) is proportional to exp of the sum, over steps t, of

    - `weights[feature][label]` * value, for each feature that x[t] lists; those with no weight are ignored, but
      input whose features are hardly any of them known is refused;
    - `transitions[previous][label]`, a [K, K] table in the order of `labels`, where -inf forbids a move;
    - weight * function(label, x, t), for each (function, weight) of `status_features`;
    - weight * function(previous, label, x, t), for each of `transition_features`, from t = 1 on.

    With feature functions and no `weights`, x may be any sequence. `CRF()` is a template for `fit`.
    """

    labels: Sequence[Name] = ()
    weights: Mapping[str, Mapping[Name, float]] = field(default_factory=dict)
    transitions: Any = None
    status_features: Sequence[Any] = ()
    transition_features: Sequence[Any] = ()

    def __post_init__(self) -> None:
        blank = isinstance(self.labels, tuple | list) and not self.labels
        codes = Codes(() if blank else checks.checked_names(self.labels, "the labels"))
        moves = np.zeros((len(codes.names),) * 2)
        if self.transitions is not None and not (blank and np.size(self.transitions) == 0):
            moves = of_shape(self.transitions, "transitions", [codes.listed] * 2, "a row and a column for each label")
        if not ((np.abs(moves) <= LARGEST) | (moves == -np.inf)).all():
            raise ModelError(f"`transitions` must hold log weights within ±{LARGEST:g}, or -inf for a forbidden move.")
        self._settle(
            labels=codes.listed,
            codes=codes,
            weights=_checked_weights(self.weights, codes),
            transitions=frozen(moves),
            status_features=checked_functions(self.status_features, "status_features", ("label", "x", "t")),
            transition_features=checked_functions(
                self.transition_features, "transition_features", ("previous", "label", "x", "t")
            ),
        )

    def __repr__(self) -> str:
        count = len(self.weights) + len(self.status_features) + len(self.transition_features)
        return f"<CRF over {glimpse(self.labels)} with {count:,} features>" if self.labels else "CRF()"

    @cached_property
    def has_functions(self) -> bool:
        return bool(self.status_features or self.transition_features)

    @cached_property
    def reads_features(self) -> bool:
        """Whether each step of the input lists its features."""
        return bool(self.weights) or not self.has_functions

    @property
    def step_columns(self) -> StepColumns:
        return StepColumns(features=self.weights)

    def given(self, evidence: Evidence = None) -> "CRFProblem":
        steps = self.input(evidence)
        return self._problem([steps], steps, starts_of_one(len(steps)), labels_of_steps(evidence))

    def given_many(self, sequences: Sequence[Evidence]) -> "CRFProblem":
        with naming_the_sequence(sequences, self.given):
            inputs = list(map(self.input, sequences))
            return self._problem(inputs, list(chain.from_iterable(inputs)), starts_of(list(map(len, inputs))))

    def input(self, sequence: Evidence) -> Listed:
        """One sequence, checked. Feature functions may also read a string, letter by letter."""
        if is_pandas(sequence) and sequence.ndim == 2 and self.reads_features:
            sequence = sequence.to_dict("records")
        is_text = type(sequence) is str and sequence and self.has_functions
        return sequence if is_text else listed(sequence, "CRF's inputs")

    def function_values(self, inputs: Sequence[Listed]) -> tuple[Floats, Floats]:
        """The status features as [steps, K, features], and the transition features as [steps, K, K, features]."""
        steps, size, status, moves = sum(map(len, inputs)), len(self.labels), [], []
        entries = size * len(self.status_features) + size**2 * len(self.transition_features)
        DEFAULT_LIMITS.require_memory(
            16 * steps * entries, f"The feature values of {steps:,} steps", "Work on fewer at a time."
        )
        for x in inputs:
            status.append(tabulated(self.status_features, self.labels, 1, x, range(len(x))))
            later = tabulated(self.transition_features, self.labels, 2, x, range(1, len(x)))
            moves += [np.zeros((1, *later.shape[1:])), later]
        return np.concatenate(status), np.concatenate(moves)

    def to_frame(self) -> "pd.DataFrame":
        """Every weight by name, the largest first. A feature function's weight has no label."""
        import pandas as pd

        rows: list[tuple[object, ...]]
        rows = [("status", name, label, w) for name, row in self.weights.items() for label, w in row.items()]
        rows += [
            ("transition", self.labels[i], self.labels[j], self.transitions[i, j])
            for i, j in np.argwhere(self.transitions)
        ]
        for kind, features in (("status", self.status_features), ("transition", self.transition_features)):
            rows += [(kind, name_of(function), None, weight) for function, weight in features]
        frame = pd.DataFrame(rows, columns=["kind", "feature", "label", "weight"], dtype=object)
        return frame.astype({"weight": float}).sort_values("weight", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def table(self) -> Floats:
        """`weights` as [features, K]."""
        table = np.zeros((len(self.weights), len(self.labels)))
        rows = np.repeat(np.arange(len(table)), np.fromiter(map(len, self.weights.values()), np.int64))
        columns = np.fromiter(map(self.codes.__getitem__, chain.from_iterable(self.weights.values())), np.int64)
        table[rows, columns] = list(chain.from_iterable(row.values() for row in self.weights.values()))
        return table

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.weights)

    def _problem(
        self, inputs: Sequence[Listed], steps: Listed, starts: Ints, index: "pd.Index | None" = None
    ) -> "CRFProblem":
        """`steps` is the inputs, end to end."""
        if not self.labels:
            raise ModelError(
                "This CRF has no labels. Give some, or train it: bridge.fit(crf, sequences, labels).model."
            )
        features = self._vocabulary.encode(steps) if self.reads_features else None
        if features is not None and self._vocabulary.met_foreign and self.weights and not self.has_functions:
            self._vocabulary.require_familiar(steps, features[1])
        return CRFProblem(self, starts, features, self.function_values(inputs) if self.has_functions else None, index)


@dataclass(eq=False)
class CRFProblem(ChainProblem):
    """`features` is what `Vocabulary.encode` gives, with columns that number the rows of `spec.table`.

    `function_values` is what `CRF.function_values` gives. Each is None if the CRF has no features of that kind.
    """

    spec: CRF
    starts: Ints
    features: tuple[Ints, NDArray[np.void]] | None
    function_values: tuple[Floats, Floats] | None
    labels: "pd.Index | None" = None


def _checked_weights(weights: object, codes: Codes) -> Frozen[str, Frozen[Name, float]]:
    if not isinstance(weights, Mapping):
        raise ModelError("Give `weights` as a mapping {feature: {label: weight}}.")
    for feature, row in weights.items():
        if not isinstance(feature, str) or not hasattr(row, "items"):
            raise ModelError(f"`weights` maps a feature's name, a string, to {{label: weight}}; see {feature!r}.")
    labels = {label: _checked_label(label, codes) for label in dict.fromkeys(chain.from_iterable(weights.values()))}
    checked = {}
    for feature, row in weights.items():
        for label, weight in row.items():
            if not (type(weight) is float or isinstance(weight, Real)) or not -LARGEST <= float(weight) <= LARGEST:
                raise ModelError(f"The weight of {feature!r} for {label!r} is {weight!r}; it must be a finite number.")
        checked[feature] = Frozen({labels[label]: float(weight) for label, weight in row.items()})
    return Frozen(checked)


def _checked_label(label: object, codes: Codes) -> Name:
    position = codes.names.find(label)
    if position is None:
        advice = codes.names.hint(label) if codes.listed else "List the labels in `labels`."
        raise ModelError(f"`weights` has a weight for {label!r}, which is no label. {advice}")
    return codes.listed[position]
