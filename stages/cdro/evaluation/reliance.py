"""How strongly an attribute goes with the class, and how much the ERM model leans on it.

Nothing here uses true attribute values or test images.
"""

import numpy as np
from numpy.random import Generator

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.core.arrays import PENULTIMATE, Floats, Ints, NamedArrays
from cdro.core.moments import centred, unit
from cdro.data.index import Index
from cdro.encoders.features import Features
from cdro.groups.assignment import Assignment, Detection
from cdro.groups.groups import Groups
from cdro.storage.records import Record
from cdro.training.heads import Head, Heads, held_out, reader

RESAMPLED, RANDOM, IMAGES = 20, 200, 2000  # concepts of each kind, and images to test them on
TYPICAL = 8


class Tcav(Record):
    """Testing with CAVs (Kim et al., ICML 2018), for each class's most common value."""

    score: float  # the share of images whose own class grows likelier toward that value
    random_score: float  # the same for random concepts
    p_value: float  # the share of random concepts that move the model at least as much


def tcav(concept: EmbeddedConcept, head: Head, features: NamedArrays, y: Ints, usual: Ints) -> Tcav:
    """A concept's CAVs come from resampled concept images, and a random one's from shuffled values."""
    rng, codes = np.random.default_rng(0), concept.codes
    gradients = head.gradients(features, _logit_gradients(head.probabilities(features), y))
    # (images, concept images): a CAV is a weighted sum of those, and so is its derivative.
    along = sum(own @ concept.features[depth].T for depth, own in gradients.items())
    draws = [_resampled(codes, rng) for _ in range(RESAMPLED)]
    draws += [rng.permutation(len(codes)) for _ in range(RANDOM)]
    last, shares = (
        concept.features[PENULTIMATE],
        np.eye(codes.max() + 1)[codes] / np.bincount(codes),
    )
    contrasts, derivatives = (
        shares - shares.mean(axis=1, keepdims=True),
        np.empty((len(draws), len(y))),
    )
    for number, rows in enumerate(draws):
        mixture = np.zeros_like(contrasts)
        np.add.at(mixture, rows, contrasts)
        lengths = np.linalg.norm(mixture.T @ last, axis=1) + 1e-12
        derivatives[number] = (along @ mixture / lengths)[np.arange(len(y)), usual[y]]
    real, random = derivatives[:RESAMPLED], derivatives[RESAMPLED:]
    p_value = ((random.mean(axis=1) >= real.mean()).sum() + 1) / (RANDOM + 1)
    return Tcav(score=(real > 0).mean(), random_score=(random > 0).mean(), p_value=p_value)


def _logit_gradients(probabilities: Floats, labels: Ints) -> Floats:
    """Of log p(class), divided by 1 - p(class) so that confident images count as much as others."""
    own = np.eye(probabilities.shape[1])[labels]
    others = (probabilities + 1e-300) * (1 - own)
    return own - others / others.sum(axis=1, keepdims=True)


def _resampled(codes: Ints, rng: Generator) -> Ints:
    """A bootstrap sample of each value's images."""
    rows = np.empty_like(codes)
    for own in (np.flatnonzero(codes == code) for code in np.unique(codes)):
        rows[own] = rng.choice(own, len(own))
    return rows


class Diagnosis(Record, frozen=False):
    finding: Detection
    values: list[str]
    typical: list[list[int]] = []  # among each value's concept images, those nearest to their mean
    # The rest is left out for a concept that the data does not show.
    sizes: list[list[int]] = []  # training images, by class and value
    association: float | None = None  # Cramér's V between class and value, in train
    tcav: Tcav | None = None
    # The ERM model's validation accuracy where the value is its class's most common, and where not.
    majority_accuracy: float | None = None
    minority_accuracy: float | None = None


Diagnoses = dict[str, Diagnosis]  # by attribute


def describe(index: Index, assignment: Assignment, concepts: EmbeddedConcepts) -> Diagnoses:
    """What can be said with no model."""
    diagnoses = {}
    for name, own in assignment.inferred.items():
        typical = _typical(concepts[name], own.detection.depth)
        diagnoses[name] = found = Diagnosis(
            finding=own.detection, values=own.values, typical=typical
        )
        if own.detection.shown:
            sizes = Groups.of(index, {name: own.attribute}).by_class(index)
            found.sizes, found.association = sizes.tolist(), cramers_v(sizes)
    return diagnoses


def _typical(concept: EmbeddedConcept, depth: str) -> list[list[int]]:
    features = unit(concept.features.get(depth, concept.features[PENULTIMATE]))  # for a second look
    distances = np.linalg.norm(centred(features, concept.codes), axis=1)
    by_value = (distances[concept.codes == code] for code in range(len(concept.values)))
    return [np.argsort(own, kind="stable")[:TYPICAL].tolist() for own in by_value]


def diagnose(
    index: Index, assignment: Assignment, concepts: EmbeddedConcepts, erm: Heads, features: Features
) -> Diagnoses:
    """`features` are the images' in the plain model, whose heads are `erm`."""
    val, diagnoses = index.validation, describe(index, assignment, concepts)
    read, tested = reader(features), np.sort(np.random.default_rng(0).permutation(val)[:IMAGES])
    right = held_out(erm, read, val, index.folds, np.float32).argmax(axis=1) == index.labels[val]
    for name, attribute in assignment.attributes.items():
        found, in_majority = (
            diagnoses[name],
            ~Groups.of(index, {name: attribute}).minority(index)[val],
        )
        found.tcav = tcav(
            concepts[name],
            erm[-1],
            read(tested, erm[-1].weights),
            index.labels[tested],
            np.argmax(found.sizes, axis=1),
        )
        found.majority_accuracy = float(right[in_majority].mean()) if any(in_majority) else None
        found.minority_accuracy = None if all(in_majority) else float(right[~in_majority].mean())
    return diagnoses


def cramers_v(sizes: Ints) -> float:
    """SciPy's takes longer to import than the rest of the stage takes to run."""
    table = sizes[sizes.any(axis=1)][:, sizes.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0
    by_chance = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi_squared = np.sum((table - by_chance) ** 2 / by_chance)
    return float(np.sqrt(chi_squared / table.sum() / (min(table.shape) - 1)))
