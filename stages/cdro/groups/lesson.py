"""Learning one attribute by either rule: first its CAVs, then the rule that reads it."""

from typing import Protocol

import numpy as np

from cdro.arrays import Floats, Ints, chunks
from cdro.concepts.embedded import EmbeddedConcept
from cdro.errors import choose
from cdro.groups.cavs import joint_cavs
from cdro.groups.finding import Finding
from cdro.groups.joint import JointRule
from cdro.groups.space import affordable, spaces
from cdro.models.features import Features
from cdro.settings.schema import LabelSettings

Cavs = dict[str, dict[str, Floats]]  # named arrays, by depth


class Rule(Protocol):
    finding: Finding

    def similarity(self, features: Floats) -> Floats: ...
    def posterior(self, similarity: Floats, labels: Ints) -> Floats: ...
    def components(self, similarity: Floats) -> Floats: ...


class Lesson:
    """What a rule learns from: the training images' features and classes, and a concept.

    The published rule is imported only when it is used, since scikit-learn takes a second to load.
    """

    def __init__(
        self, settings: LabelSettings, features: Features, labels: Ints, concept: EmbeddedConcept
    ) -> None:
        self.settings, self.labels, self.codes = settings, labels, concept.codes
        joint = settings.rule == "joint"
        depths = list(features) if joint else list(features)[-1:]
        if settings.depth:
            depths = [choose("labels.depth", settings.depth, features)]
        self.concepts = {depth: concept.features[depth] for depth in depths}
        self.fitted = affordable({depth: features[depth] for depth in depths})
        self.spaces = (
            spaces(features, labels, self.fitted, self.concepts, self.codes) if joint else {}
        )

    def cavs(self) -> Cavs:
        if self.spaces:
            return {depth: joint_cavs(space) for depth, space in self.spaces.items()}
        from cdro.groups.published import one_against_rest

        ((depth, features),) = self.concepts.items()
        return {depth: {"weights": one_against_rest(features, self.codes, self.settings.seed)}}

    def rule(self, cavs: Cavs) -> Rule:
        if self.spaces:
            return JointRule(self.spaces, cavs)
        from cdro.groups.published import PublishedRule

        ((depth, arrays),) = cavs.items()
        return PublishedRule(depth, arrays["weights"], self.settings.seed)

    def posterior(self, rule: Rule, similarity: Floats) -> Floats:
        """The training images'. Those that the joint rule fitted have it from leave-one-out scores."""
        if not isinstance(rule, JointRule):
            return rule.posterior(similarity, self.labels)
        if len(self.fitted) == len(self.labels):
            return rule.fit.posterior
        posterior = rule.posterior(similarity, self.labels)
        posterior[self.fitted] = rule.fit.posterior
        return posterior


def similarities(rule: Rule, features: Features) -> Floats:
    """(images, values): the position along each value's CAV."""
    array = features[rule.finding.depth]
    return np.concatenate([rule.similarity(array[part]) for part in chunks(len(array), 8192)])
