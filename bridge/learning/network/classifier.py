"""A Bayesian network learnt from a raw table, as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.names import Name, Names
from bridge.engines.builtin.graph.case_batches import infer_cases
from bridge.learning.network.binning import Bins
from bridge.learning.network.raw_table import PSEUDO_COUNT, fit_table
from bridge.models.cases import numbers_in, read_cases


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """`fit("network", ...)` on the features and the class together, with the same options. Features may be blank.

    After `fit`, `network_` is the BayesianNetwork, `fitted_` the whole result, and `target_` the name of the class
    variable: that of `y`, or "class". The columns of an array are called x0, x1 and so on.
    """

    def __init__(
        self,
        *,
        parents: Mapping[Name, Sequence[Name]] | None = None,
        required: Iterable[tuple[Name, Name]] = (),
        forbidden: Iterable[tuple[Name, Name]] = (),
        bins: Bins = None,
        priors: object = PSEUDO_COUNT,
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
            raise EvidenceError(
                f"The class is blank in row {features.index[pd.isna(labels).argmax()]}. Drop such rows."
            )
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        table = features.copy()
        table[self.target_] = pd.Categorical.from_codes(codes, self.classes_)
        self.fitted_ = fit_table("network", table, **self.get_params())
        self.network_ = self.fitted_.model
        numeric = [name for name, kind in zip(self.network_.names, features.dtypes, strict=False) if kind.kind in "iuf"]
        self.ratings_ = [name for name in numeric if all(type(state) is int for state in self.network_.variables[name])]
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """[case, class]. A category that training never showed says nothing about the class, so it counts as blank.

        A number that training never showed goes to the nearest state.
        """
        check_is_fitted(self)
        *names, target = self.network_.names
        features = self._features(X, reset=False).set_axis(names, axis=1)
        for name in (name for name in self.ratings_ if features[name].dtype.kind in "iuf"):
            numbers, states = numbers_in(features[name]), np.array(self.network_.variables[name])
            nearest = states[np.searchsorted((states[1:] + states[:-1]) / 2, numbers)]
            features[name] = np.where(np.isnan(numbers), np.nan, nearest)
        cases = read_cases(self.network_, features)
        if cases.unknown:  # a word among numbers is a fault, and not a new category
            read_cases(self.network_, features[list(self.network_.bins)]).known()
        answers = infer_cases(self.network_, cases._replace(unknown={}), [self.network_.names.position(target)])
        if not answers.possible.all():
            case = int(answers.possible.argmin())
            raise ImpossibleEvidence(
                f"Row {cases.labels[case]}: {answers.why_impossible(case)} Make `priors` positive."
            )
        return answers.probabilities

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _features(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            dense = sparse.csr_array(X).toarray() if sparse.issparse(X) else X
            X = check_array(dense, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
