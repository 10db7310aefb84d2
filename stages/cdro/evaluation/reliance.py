"""How strongly an attribute goes with the class, and how much the ERM model leans on it.

Nothing here uses true attribute values or test images.
"""

import numpy as np

from cdro.arrays import Floats, Ints
from cdro.concepts.embedded import EmbeddedConcept
from cdro.data.index import Index
from cdro.groups.finding import Finding
from cdro.groups.groups import Groups
from cdro.groups.inferred import Reading
from cdro.models.features import PENULTIMATE
from cdro.models.head import Head
from cdro.moments import means_by, unit
from cdro.settings.schema import Record

CONCEPT_DRAWS = 200
TCAV_IMAGES = 5000


class Tcav(Record):
    """Testing with CAVs (Kim et al., ICML 2018), for each class's most common value."""

    score: float  # the share of images whose own class grows likelier toward that value
    random_score: float  # the same for random concepts
    p_value: float  # the share of random concepts that move the model at least as much


class Diagnosis(Record):
    finding: Finding
    values: list[str]
    # The rest is left out for a concept that the data does not show.
    sizes: list[list[int]] = []  # training images, by class and value
    association: float | None = None  # Cramér's V between class and value, in train
    tcav: Tcav | None = None
    # The ERM model's validation accuracy where the value is its class's most common, and where not.
    majority_accuracy: float | None = None
    minority_accuracy: float | None = None

    @property
    def accuracy_gap(self) -> float | None:
        if self.majority_accuracy is None or self.minority_accuracy is None:
            return None
        return self.majority_accuracy - self.minority_accuracy


class Diagnoses(Record):
    attributes: dict[str, Diagnosis]


def diagnose(
    index: Index, reading: Reading, concept: EmbeddedConcept, head: Head, val_features: Floats
) -> Diagnosis:
    """`val_features` are the validation images' in the penultimate layer of the ERM model."""
    if not reading.finding.shown:
        return Diagnosis(finding=reading.finding, values=reading.values)
    val, groups = index.rows("val"), Groups.of(index, {"": reading.attribute})
    sizes, in_majority = groups.by_class(index), ~groups.minority(index)[val]
    labels, probabilities = index.labels[val], head.probabilities(val_features)
    right = probabilities.argmax(axis=1) == labels
    return Diagnosis(
        finding=reading.finding,
        values=reading.values,
        sizes=sizes.tolist(),
        association=cramers_v(sizes),
        tcav=tcav(concept, head, probabilities, labels, sizes.argmax(axis=1)),
        majority_accuracy=right[in_majority].mean() if in_majority.any() else None,
        minority_accuracy=right[~in_majority].mean() if not in_majority.all() else None,
    )


def cramers_v(sizes: Ints) -> float:
    """scipy.stats has this too, but takes longer to import than the whole stage to run."""
    table = sizes[sizes.any(axis=1)][:, sizes.any(axis=0)] / sizes.sum()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    return float(np.sqrt(((table - expected) ** 2 / expected).sum() / max(min(table.shape) - 1, 1)))


def tcav(
    concept: EmbeddedConcept, head: Head, probabilities: Floats, labels: Ints, usual: Ints
) -> Tcav:
    """A concept's CAVs come from resampled concept images, and a random one's from shuffled values."""
    rng = np.random.default_rng(0)
    features, codes = concept.features[PENULTIMATE], concept.codes
    images = rng.permutation(len(labels))[:TCAV_IMAGES]
    labels = labels[images]
    # The slope of log p(class) along a direction is this mix of the logits' slopes, up to a
    # positive factor. Dividing it out keeps confident images from counting for nothing.
    rivals = probabilities[images] + 1e-300
    rivals[np.arange(len(labels)), labels] = 0
    mix = np.eye(len(usual))[labels] - rivals / rivals.sum(axis=1, keepdims=True)

    def slopes(rows: Ints) -> Floats:
        means = means_by(features[rows], codes)
        along = unit(means - means.mean(axis=0)) @ head.weight.T
        return (mix * along[usual[labels]]).sum(axis=1)

    def resampled() -> Ints:
        rows = np.empty_like(codes)
        for code in range(len(concept.values)):
            own = np.flatnonzero(codes == code)
            rows[own] = rng.choice(own, len(own))
        return rows

    real = np.array([slopes(resampled()) for _ in range(CONCEPT_DRAWS // 10)])
    random = np.array([slopes(rng.permutation(len(codes))) for _ in range(CONCEPT_DRAWS)])
    as_strong = (random.mean(axis=1) >= real.mean()).sum()
    return Tcav(
        score=(real > 0).mean(),
        random_score=(random > 0).mean(),
        p_value=(as_strong + 1) / (CONCEPT_DRAWS + 1),
    )
