"""Concept activation vectors (CAVs) at one depth, fitted on concept images."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cdro.concepts.embedded import EmbeddedConcept
from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, means_by, sums_by, unit
from cdro.encoders.backbone import LAYOUT
from cdro.encoders.features import Features

# Past this many features in all, a random part of the images is fitted.
FITTED_NUMBERS = 100_000_000
FOLDS = 4
SHRINKAGE = 0.15  # added to the covariance's diagonal, times features / concept images


def scale_for(spread: Floats) -> Floats:
    """What to divide features by, with a floor for those that are constant."""
    return spread + 0.05 * np.median(spread) + np.float32(1e-6)


class Space:
    """Features of unit length, then standardised by their spread within a class or a value.

    `within` has each image less its class's mean. Whatever is learned from it cannot be the class.
    """

    def __init__(self, images: Floats, labels: Ints, concepts: Floats, codes: Ints) -> None:
        images, concepts = unit(images), unit(concepts)
        self.labels, self.codes = labels, codes
        class_means, concept_centre = means_by(images, labels), concepts.mean(axis=0)
        self.centre = images.mean(axis=0, dtype=np.float64).astype(np.float32)
        images -= class_means[labels]
        spread = np.sqrt(images.var(axis=0) + centred(concepts, codes).var(axis=0))
        self.scale = scale_for(spread)
        self.within = np.divide(images, self.scale, out=images)
        self.class_means = (class_means - self.centre) / self.scale
        self.concepts = (concepts - concept_centre) / self.scale
        self.gap = (self.centre - concept_centre) / self.scale  # from the concepts to the images
        self.scatter = (self.within.T @ self.within).astype(np.float64)

    def project(self, directions: Floats) -> Floats:
        """The fitted images along each column of `directions`."""
        of_classes = self.class_means @ directions
        return self.within @ directions.astype(np.float32) + of_classes[self.labels]


def readable(features: Features) -> Features:
    """The depths that a concept may be read at."""
    return {depth: own for depth, own in features.items() if depth != LAYOUT}


def spaces_of(images: Features, rows: Ints, y: Ints, concept: EmbeddedConcept) -> dict[str, Space]:
    """A space of the images in `rows` for each depth, leaving out a depth that repeats the next one."""
    labels, concepts = np.unique(y, return_inverse=True)[1], concept.features
    repeats = {d for d, after in pairwise(images) if np.array_equal(concepts[d], concepts[after])}
    depths = (depth for depth in images if depth not in repeats)
    return {d: Space(images[d][rows], labels, concepts[d], concept.codes) for d in depths}


def sample_to_fit(images: Features, count: int) -> Ints:
    """As many of `count` positions as fit in bounded memory, in order."""
    most = FITTED_NUMBERS // sum(array.shape[1] for array in images.values())
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


class Cavs(NamedTuple):
    weights: Floats  # (width, values)
    bias: Floats
    held_out: Floats  # the votes on each concept image, of CAVs that did not see it
    accuracy: float  # of those
    by_pair: Floats  # the same between each two values alone, in the order of `triu_indices`


def say_for(accuracy: Floats | float, values: int) -> Floats:
    """A depth's weight among others, by how well it tells that many values apart."""
    return np.square(np.maximum(accuracy - 1 / values, 0.01))


def joint_cavs(space: Space) -> Cavs:
    """One linear discriminant for all the values."""
    concepts, codes = space.concepts, space.codes
    # Stratified folds: each value's images go to them in turn.
    folds = np.argsort(np.argsort(codes, kind="stable")) % FOLDS
    votes = np.empty((len(codes), codes.max() + 1))
    for fold in range(FOLDS):
        held = folds == fold
        weights, bias = _discriminant(space, concepts[~held], codes[~held])
        votes[held] = concepts[held] @ weights + bias
    accuracy = float(np.mean(votes.argmax(axis=1) == codes))
    wins = sums_by(1.0 * (votes[np.arange(len(codes)), codes, None] > votes), codes)
    sizes, pairs = np.bincount(codes), np.triu_indices(len(wins), 1)
    by_pair = ((wins + wins.T) / np.add.outer(sizes, sizes))[pairs]
    return Cavs(*_discriminant(space, concepts, codes), votes, accuracy, by_pair)


def _discriminant(space: Space, concepts: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """The images' own covariance counts as noise too, so a CAV avoids what varies among them."""
    count, width = concepts.shape
    means, residuals = means_by(concepts, codes).T, centred(concepts, codes)
    noise = space.scatter / len(space.within) + residuals.T @ residuals / count
    noise[np.diag_indices(width)] += SHRINKAGE * width / count + 1e-4
    weights = cho_solve(cho_factor(noise), means)
    return weights, -(means * weights).sum(axis=0) / 2
