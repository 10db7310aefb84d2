"""Group inference as a scikit-learn estimator, for features of the caller's own."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cdro.concepts.arrays import as_concept
from cdro.core.arrays import Array, Floats, Ints
from cdro.core.errors import CdroError, choose, some
from cdro.data.embeddings import as_classes, as_features, columns_of
from cdro.groups.inference import fit_rule, similarities
from cdro.groups.settings import LabelSettings

Given = ArrayLike | Mapping[str, Any]  # (images, width), or one such array for each depth


class GroupLabeller(BaseEstimator):  # type: ignore[misc]
    """Infers each image's value of one attribute from its features and those of concept images.

    `X` is (images, width), or a dict with one such array for each depth, shallowest first. `y` has
    the images' classes. `concepts` maps each value to its concept images' features, shaped as `X`.

    After `fit`: `values_` and `classes_`; `posterior_` (images, values) and `groups_` for the
    training images; and `finding_`, whose `shown` says whether the data shows the concept at all.
    """

    def __init__(
        self,
        rule: str = "joint",
        depth: str | None = None,
        random_state: int = 0,
        vouched: bool = False,
    ):
        self.rule, self.depth, self.random_state, self.vouched = rule, depth, random_state, vouched

    def fit(self, X: Given, y: ArrayLike, concepts: Mapping[Any, Given]) -> Self:
        classes, labels = as_classes(y)
        features, self.columns_ = as_features(X, "X", {}, len(labels)), columns_of(X)
        concept = as_concept(concepts, "concepts", features, self.columns_)
        rule = choose("rule", self.rule, ["joint", "published"])
        how = LabelSettings.model_construct(
            rule=rule, depth=self.depth, seed=self.random_state, check_labels=not self.vouched
        )
        self.rule_ = fit_rule(features, np.arange(len(labels)), labels, concept, how)
        self.values_, self.classes_ = np.array(sorted(concepts)), classes
        self.finding_ = self.rule_.detection
        self.widths_ = {d: own.shape[1] for d, own in features.items() if d in self.rule_.depths}
        self.n_features_in_ = self.widths_[self.finding_.depth]
        self.posterior_ = self.rule_.training_posterior(similarities(self.rule_, features), labels)
        self.groups_ = self._groups(self.posterior_, y)
        return self

    def decision_function(self, X: Given) -> Floats:
        """(images, values): the position along each value's CAV."""
        return self._similarities(X)[:, 0]

    def predict_proba(self, X: Given, y: ArrayLike) -> Floats:
        """(images, values). Give one split at a time: the values' shares are estimated from it."""
        labels = as_classes(y)[1]
        similarity = self._similarities(X, len(labels))
        return self.rule_.posterior(similarity, labels)

    def predict(self, X: Given, y: ArrayLike) -> Array:
        """Each image's value."""
        codes = self.predict_proba(X, y).argmax(axis=1)
        return self.values_[codes]

    def predict_groups(self, X: Given, y: ArrayLike) -> Ints:
        """Each image's group: its class's position times the number of values, plus its value's."""
        return self._groups(self.predict_proba(X, y), y)

    def _similarities(self, X: Given, images: int | None = None) -> Floats:
        check_is_fitted(self)
        features = as_features(X, "X", self.columns_, images)
        for depth, before in self.widths_.items():
            if (width := features[choose("X's depth", depth, features)].shape[1]) != before:
                raise CdroError(f"X has {width} columns, and had {before} in `fit`.")
        return similarities(self.rule_, features)

    def _groups(self, posterior: Floats, y: ArrayLike) -> Ints:
        classes, labels = as_classes(y)
        if unseen := np.setdiff1d(classes, self.classes_).tolist():
            raise CdroError(f"y has classes that `fit` did not see: {some(unseen)}.")
        positions = np.searchsorted(self.classes_, classes)[labels]
        return positions * len(self.values_) + posterior.argmax(axis=1)
