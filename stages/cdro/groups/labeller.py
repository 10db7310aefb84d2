"""Group inference as a scikit-learn estimator, for features of the caller's own."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cdro.arrays import Array, Floats, Ints
from cdro.errors import CdroError, choose, some
from cdro.groups.given import as_classes, as_concept, as_features
from cdro.groups.lesson import Lesson, similarities
from cdro.settings.schema import LabelSettings

Given = ArrayLike | Mapping[str, Any]  # (images, width), or one such array for each depth


class GroupLabeller(BaseEstimator):  # type: ignore[misc]
    """Infers each image's value of one attribute from its features and those of concept images.

    `X` is (images, width), or a dict with one such array for each depth, shallowest first. `y` has
    the images' classes. `concepts` maps each value to its concept images' features, shaped as `X`.

    After `fit`: `values_` and `classes_`; `posterior_` (images, values) and `groups_` for the
    training images; and `finding_`, whose `shown` says whether the data shows the concept at all.
    """

    def __init__(
        self, rule: str = "joint", depth: str | None = None, random_state: int = 0
    ) -> None:
        self.rule, self.depth, self.random_state = rule, depth, random_state

    def fit(self, X: Given, y: ArrayLike, concepts: Mapping[Any, Given]) -> Self:
        classes, labels = as_classes(y)
        features = as_features(X, "X", len(labels))
        concept = as_concept(concepts, features)
        rule = choose("rule", self.rule, ["joint", "published"])
        settings = LabelSettings.model_construct(
            rule=rule, depth=self.depth, seed=self.random_state
        )
        lesson = Lesson(settings, features, labels, concept)
        self.rule_ = lesson.rule(lesson.cavs())
        self.values_, self.classes_, self.finding_ = (
            np.array(concept.values),
            classes,
            self.rule_.finding,
        )
        self.n_features_in_ = features[self.finding_.depth].shape[1]
        self.posterior_ = lesson.posterior(self.rule_, similarities(self.rule_, features))
        self.groups_ = self._groups(self.posterior_, y)
        return self

    def decision_function(self, X: Given) -> Floats:
        """(images, values): the position along each value's CAV."""
        return self._similarities(X)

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
        features = as_features(X, "X", images)
        width = features[choose("X's depth", self.finding_.depth, features)].shape[1]
        if width != self.n_features_in_:
            raise CdroError(f"X has {width} columns, and had {self.n_features_in_} in `fit`.")
        return similarities(self.rule_, features)

    def _groups(self, posterior: Floats, y: ArrayLike) -> Ints:
        classes, labels = as_classes(y)
        if unseen := np.setdiff1d(classes, self.classes_).tolist():
            raise CdroError(f"y has classes that `fit` did not see: {some(unseen)}.")
        positions = np.searchsorted(self.classes_, classes)[labels]
        return positions * len(self.values_) + posterior.argmax(axis=1)
