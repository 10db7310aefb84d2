"""Inferring one attribute by either rule: first its CAVs, then every image's value."""

from typing import Protocol

import numpy as np

from cdro.arrays import Floats, Ints
from cdro.concepts.embedded import EmbeddedConcept
from cdro.errors import CdroError, suggest
from cdro.groups.cavs import joint_cavs
from cdro.groups.finding import Finding
from cdro.groups.joint import JointRule
from cdro.groups.space import Space, affordable, spaces
from cdro.models.features import Features
from cdro.settings.schema import LabelSettings
from cdro.storage import chunks

Cavs = dict[str, dict[str, Floats]]  # named arrays, by depth


class Rule(Protocol):
    finding: Finding

    def similarity(self, features: Floats) -> Floats: ...
    def posterior(self, similarity: Floats, labels: Ints) -> Floats: ...
    def components(self, similarity: Floats) -> Floats: ...


class Labeller:
    """Learns from the `train` rows of `features`. scikit-learn loads only for the published rule."""

    def __init__(
        self,
        features: Features,
        labels: Ints,
        train: Ints,
        concept: EmbeddedConcept,
        settings: LabelSettings,
    ) -> None:
        self.features, self.labels, self.train = features, labels, train
        self.concept, self.settings = concept, settings
        self.fitted = affordable(features, train)
        depths = list(concept.features)
        if settings.depth and settings.depth not in depths:
            raise CdroError(
                f"labels.depth: the backbone has no {settings.depth}. {suggest(settings.depth, depths)}"
            )
        unless_named = depths if settings.rule == "joint" else depths[-1:]
        self.depths = [settings.depth] if settings.depth else unless_named

    def fit_cavs(self) -> Cavs:
        if self.settings.rule == "joint":
            return {depth: joint_cavs(space) for depth, space in self._spaces().items()}
        from cdro.groups.published import one_against_rest

        (depth,), concept = self.depths, self.concept
        cavs = one_against_rest(concept.features[depth], concept.codes, self.settings.seed)
        return {depth: {"weights": cavs}}

    def fit_rule(self, cavs: Cavs) -> tuple[Rule, Floats]:
        """The rule, and the posterior of the training images."""
        if self.settings.rule == "joint":
            joint = JointRule(self._spaces(), cavs)
            posterior = apply(joint, self.features, self.labels, self.train)
            posterior[np.searchsorted(self.train, self.fitted)] = joint.fit.posterior
            return joint, posterior
        from cdro.groups.published import PublishedRule

        (depth,) = self.depths
        rule = PublishedRule(depth, cavs[depth]["weights"], self.settings.seed)
        return rule, apply(rule, self.features, self.labels, self.train)

    def _spaces(self) -> dict[str, Space]:
        concepts = {depth: self.concept.features[depth] for depth in self.depths}
        return spaces(self.features, self.labels, concepts, self.concept.codes, self.fitted)


def similarity(rule: Rule, features: Features, rows: Ints) -> Floats:
    array = features[rule.finding.depth]
    return np.concatenate([rule.similarity(array[rows[part]]) for part in chunks(len(rows), 8192)])


def apply(rule: Rule, features: Features, labels: Ints, rows: Ints) -> Floats:
    """The posterior of one split's `rows`, (images, values)."""
    return rule.posterior(similarity(rule, features, rows), labels[rows])
