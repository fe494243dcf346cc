"""A Bayesian network learnt from a raw table, as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.names import Name, Names, as_number
from bridge.engines.builtin.graph.case_batches import infer_cases
from bridge.inputs.cases import as_positions
from bridge.inputs.profiles import profile, profiles
from bridge.learning.network.binning import Bins
from bridge.learning.network.class_network import fit_for_class
from bridge.learning.network.intervals import FittedNetwork
from bridge.learning.network.raw_table import fit_table
from bridge.models.cases import BLANK, Cases

#: A feature's blanks get a variable of their own if there are this many, and their classes differ at this level.
FEWEST_BLANKS, BLANK_LEVEL = 3, 0.01


class _BlankClass(EvidenceError, ValueError):
    """scikit-learn expects a ValueError."""


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A Bayesian network whose bins, arrows and tables are chosen to predict the class. Features may be blank.

    With `parents`, `required`, `forbidden` or `priors`, it is `fit("network", ...)` on the features and the class.

    After `fit`, `network_` is the BayesianNetwork, `fitted_` the whole result, and `target_` the name of the class
    variable: that of `y`, or "class". The columns of an array are called x0, x1 and so on. `flags_` maps each
    feature whose blanks tell about the class to the variable that says whether it is blank.
    """

    def __init__(
        self,
        *,
        parents: Mapping[Name, Sequence[Name]] | None = None,
        required: Iterable[tuple[Name, Name]] = (),
        forbidden: Iterable[tuple[Name, Name]] = (),
        bins: Bins = None,
        priors: object = None,
        restarts: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self.parents, self.required, self.forbidden = parents, required, forbidden
        self.bins, self.priors, self.restarts, self.seed = bins, priors, restarts, seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = self._features(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(features, labels)
        self.target_ = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) else "class"
        if Names(list(features.columns)).find(self.target_) is not None:
            raise EvidenceError(
                f"The class is called {self.target_!r}, and so is a feature. Drop or rename that column."
            )
        if pd.isna(labels).any():
            raise _BlankClass(f"The class is blank in row {features.index[pd.isna(labels).argmax()]}. Drop such rows.")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        classes = pd.Series(pd.Categorical.from_codes(codes, self.classes_), features.index)
        if len(profile(classes).values) < len(self.classes_):
            raise EvidenceError(
                f"The classes are {self.classes_.tolist()}, but each needs a name of its own that is not empty. "
                "Rename them, or drop the rows whose class is missing."
            )
        found = dict(zip(features.columns, profiles(features), strict=True))
        table = features[[name for name, each in found.items() if each.kind != "blank"]]
        blanks = {name: found[name].codes < 0 for name in table.columns if self.parents is None}
        self.flags_ = {name: f"{name} is blank" for name, blank in blanks.items() if _tells(blank, codes)}
        flags = pd.DataFrame({flag: blanks[name] for name, flag in self.flags_.items()}, table.index)
        self.fitted_ = self._fitted(pd.concat([table, flags, classes.rename(self.target_)], axis=1))
        self.network_, self.features_ = self.fitted_.model, list(features.columns)
        self.ratings_ = [name for name in table if found[name].kind == "numbers" and name not in self.network_.bins]
        return self

    def _fitted(self, table: pd.DataFrame) -> FittedNetwork:
        if self.parents is None and self.priors is None and not self.required and not self.forbidden:
            place = table.columns.get_loc
            return fit_for_class(table, self.bins, {place(flag): place(name) for name, flag in self.flags_.items()})
        return fit_table("network", table, **self.get_params())

    def predict_proba(self, X: ArrayLike) -> Floats:
        """[case, class]. A category that training never showed says nothing about the class, and is passed over.

        A number that training never showed goes to the nearest state.
        """
        check_is_fitted(self)
        features, names = self._features(X, reset=False).set_axis(self.features_, axis=1), self.network_.names
        positions = np.full((len(features), len(names)), BLANK)
        for name in (name for name in self.features_ if name in self.network_.variables):
            positions[:, names.position(name)], blank = self._read(name, features[name])
            if name in self.flags_:
                positions[:, names.position(self.flags_[name])] = blank
        cases = Cases(features.index, positions, np.empty((len(features), 0)), {})
        answers = infer_cases(self.network_, cases, [names.position(self.target_)])
        if not answers.possible.all():
            case = int(answers.possible.argmin())
            raise ImpossibleEvidence(
                f"Row {cases.labels[case]}: {answers.why_impossible(case)} Make `priors` positive."
            )
        return answers.probabilities

    def _read(self, name: Name, column: pd.Series) -> tuple[Ints, Bools]:
        """The position of each cell's state, and whether the cell is blank."""
        states, kind = self.network_.variables[name], f"state of {name!r}"
        edges = np.array(self.network_.bins[name]) if name in self.network_.bins else None
        positions, faults = as_positions(column, states, kind, edges)
        if faults and name in self.ratings_:
            edges = np.convolve(states, [0.5, 0.5])[1:-1]
            positions, faults = as_positions(column, states, kind, edges)
        for row, message in faults.items():
            # A word among numbers, or a number among words, is a mistake and not a new category.
            is_number = as_number(column.iloc[row]) is not None or isinstance(column.iloc[row], bool | np.bool_)
            if edges is not None or (is_number and all(as_number(state) is None for state in states)):
                raise EvidenceError(f"Row {column.index[row]}: {message}")
        blank = positions == BLANK
        blank[list(faults)] = False
        return positions, blank

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _features(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            dense = sparse.csr_array(X).toarray() if sparse.issparse(X) else X
            X = check_array(dense, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects().add_prefix("x")


def _tells(blank: Bools, classes: Ints) -> bool:
    """Whether cases with a blank differ in their class, by Pearson's test."""
    if not FEWEST_BLANKS <= blank.sum() < len(blank):
        return False
    return bool(stats.chi2_contingency(stats.contingency.crosstab(blank, classes).count).pvalue < BLANK_LEVEL)
