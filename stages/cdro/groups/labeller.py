"""Inferring one attribute by either rule: first its CAVs, then every image's value."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d

from cdro.arrays import Array, Floats, Ints
from cdro.concepts.embedded import EmbeddedConcept
from cdro.errors import CdroError, choose, some
from cdro.groups.cavs import joint_cavs
from cdro.groups.finding import Finding
from cdro.groups.given import as_concept, as_features
from cdro.groups.joint import JointRule
from cdro.groups.space import Space, affordable, spaces
from cdro.models.features import Features
from cdro.storage import chunks

Cavs = dict[str, dict[str, Floats]]  # named arrays, by depth
Given = ArrayLike | Mapping[str, Any]  # (images, width), or one such array for each depth
Concepts = Mapping[Any, Given] | EmbeddedConcept


class Rule(Protocol):
    finding: Finding

    def similarity(self, features: Floats) -> Floats: ...
    def posterior(self, similarity: Floats, labels: Ints) -> Floats: ...
    def components(self, similarity: Floats) -> Floats: ...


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

    def fit_cavs(self, X: Given, y: ArrayLike, concepts: Concepts) -> Cavs:
        """The first half of `fit`."""
        return self._cavs(*self._learn_from(X, y, concepts)[1:])

    def fit(self, X: Given, y: ArrayLike, concepts: Concepts, cavs: Cavs | None = None) -> Self:
        features, concept, by_depth = self._learn_from(X, y, concepts)
        cavs = cavs or self._cavs(concept, by_depth)
        self.values_, self.classes_ = np.array(concept.values), np.unique(np.asarray(y))
        self.rule_: Rule
        if self.rule == "joint":
            self.rule_ = JointRule(by_depth, cavs)
        else:
            from cdro.groups.published import PublishedRule

            ((depth, arrays),) = cavs.items()
            self.rule_ = PublishedRule(depth, arrays["weights"], self.random_state)
        self.finding_ = self.rule_.finding
        self.n_features_in_ = features[self.finding_.depth].shape[1]
        self.posterior_ = self.predict_proba(features, y)
        if isinstance(self.rule_, JointRule):  # whose own scores leave each fitted image out
            self.posterior_[affordable(features)] = self.rule_.fit.posterior
        self.groups_ = self._groups(self.posterior_, y)
        return self

    def decision_function(self, X: Given) -> Floats:
        """(images, values): the position along each value's CAV."""
        check_is_fitted(self)
        features = as_features(X, "X")
        array = features[choose("X's depth", self.rule_.finding.depth, features)]
        if array.shape[1] != self.n_features_in_:
            raise CdroError(
                f"X has {array.shape[1]} columns, and had {self.n_features_in_} in `fit`."
            )
        return np.concatenate([self.rule_.similarity(array[p]) for p in chunks(len(array), 8192)])

    def predict_proba(self, X: Given, y: ArrayLike) -> Floats:
        """(images, values). Give one split at a time: the values' shares are estimated from it."""
        labels = np.unique(column_or_1d(y), return_inverse=True)[1]
        similarity = self.decision_function(as_features(X, "X", len(labels)))
        return self.rule_.posterior(similarity, labels)

    def predict(self, X: Given, y: ArrayLike) -> Array:
        """Each image's value."""
        codes = self.predict_proba(X, y).argmax(axis=1)
        return self.values_[codes]

    def predict_groups(self, X: Given, y: ArrayLike) -> Ints:
        """Each image's group: its class's position times the number of values, plus its value's."""
        return self._groups(self.predict_proba(X, y), y)

    def _groups(self, posterior: Floats, y: ArrayLike) -> Ints:
        labels = column_or_1d(y)
        if unseen := np.setdiff1d(labels, self.classes_).tolist():
            raise CdroError(f"y has classes that `fit` did not see: {some(unseen)}.")
        return np.searchsorted(self.classes_, labels) * len(self.values_) + posterior.argmax(axis=1)

    def _learn_from(
        self, X: Given, y: ArrayLike, concepts: Concepts
    ) -> tuple[Features, EmbeddedConcept, dict[str, Space]]:
        """The concept comes with only the depths to read. The published rule needs no spaces."""
        labels = column_or_1d(y)
        features = as_features(X, "X", len(labels))
        concept = as_concept(concepts, features)
        joint = choose("labels.rule", self.rule, ["joint", "published"]) == "joint"
        depths = list(features) if joint else list(features)[-1:]
        depths = [choose("labels.depth", self.depth, features)] if self.depth else depths
        read = {depth: concept.features[depth] for depth in depths}
        by_depth = spaces(features, labels, read, concept.codes) if joint else {}
        return features, EmbeddedConcept(concept.values, concept.codes, read), by_depth

    def _cavs(self, concept: EmbeddedConcept, by_depth: Mapping[str, Space]) -> Cavs:
        if self.rule == "joint":
            return {depth: joint_cavs(space) for depth, space in by_depth.items()}
        from cdro.groups.published import one_against_rest

        ((depth, features),) = concept.features.items()
        return {depth: {"weights": one_against_rest(features, concept.codes, self.random_state)}}
