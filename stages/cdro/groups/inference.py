"""Group inference: learn a labelling rule on the training images, and apply it to all."""

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.core.arrays import Floats, Ints, chunks
from cdro.core.errors import choose
from cdro.data.index import Index
from cdro.encoders.features import Features
from cdro.groups.assignment import Assignment, InferredAttribute
from cdro.groups.joint import JointRule, fit_joint_rule
from cdro.groups.published import PublishedRule, fit_published_rule
from cdro.groups.settings import LabelSettings

Rule = JointRule | PublishedRule
Rules = dict[str, Rule]  # by attribute


def fit_cavs(
    index: Index, features: Features, concepts: EmbeddedConcepts, settings: LabelSettings
) -> Rules:
    """Each attribute's CAVs, with the rule that turns positions along them into values."""
    labels = index.labels[train := index.rows("train")]
    return {name: fit_rule(features, train, labels, c, settings) for name, c in concepts.items()}


def fit_labels(index: Index, features: Features, rules: Rules) -> Assignment:
    inferred, train = {}, index.rows("train")
    for name, rule in rules.items():
        scores = similarities(rule, features)
        posterior = np.full(scores.shape, 1 / len(rule.values))
        posterior[train] = rule.training_posterior(scores[train], index.labels[train])
        for rows in map(index.rows, ("val", "test")):
            posterior[rows] = rule.posterior(scores[rows], index.labels[rows])
        curves = rule.components(scores[train])
        inferred[name] = InferredAttribute(rule.values, rule.detection, posterior, scores, curves)
    return Assignment(inferred)


def fit_rule(
    features: Features, rows: Ints, labels: Ints, concept: EmbeddedConcept, settings: LabelSettings
) -> Rule:
    """Learn one attribute from the images in `rows`, whose classes are `labels`."""
    depths = [choose("labels.depth", settings.depth, features)] if settings.depth else [*features]
    if settings.rule == "published":
        return fit_published_rule(concept, depths[-1], settings.seed)
    return fit_joint_rule({depth: features[depth] for depth in depths}, rows, labels, concept)


def similarities(rule: Rule, features: Features) -> Floats:
    """(images, values): the position along each value's CAV."""
    array = features[rule.detection.depth]
    return np.concatenate([rule.similarity(array[part]) for part in chunks(len(array), 8192)])
