"""Group inference for a whole data set: one attribute, in every split."""

from collections.abc import Mapping

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.data.index import Index
from cdro.groups.inferred import Reading
from cdro.groups.lesson import Cavs, Lesson, similarities
from cdro.rows import Rows
from cdro.settings.schema import LabelSettings


def lesson_from(
    settings: LabelSettings, features: Mapping[str, Rows], index: Index, concept: EmbeddedConcept
) -> Lesson:
    """Only the training images teach."""
    train = index.rows("train")
    own = {depth: Rows(array.path, train) for depth, array in features.items()}
    return Lesson(settings, own, index.labels[train], concept)


def read_attribute(
    settings: LabelSettings,
    features: Mapping[str, Rows],
    index: Index,
    concept: EmbeddedConcept,
    cavs: Cavs,
) -> Reading:
    lesson, train = lesson_from(settings, features, index, concept), index.rows("train")
    rule = lesson.rule(cavs)
    scores = similarities(rule, features)
    posterior = np.full(scores.shape, 1 / len(concept.values))
    posterior[train] = lesson.posterior(rule, scores[train])
    for rows in map(index.rows, ("val", "test")):
        posterior[rows] = rule.posterior(scores[rows], index.labels[rows])
    return Reading(concept.values, rule.finding, posterior, scores, rule.components(scores[train]))
