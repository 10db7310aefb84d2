"""One depth's features of images and of a concept, on a common scale."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from cdro.arrays import Floats, Ints
from cdro.models.features import Features
from cdro.moments import centred, means_by, unit

# Past this many features in all, a random part of the images is fitted.
FITTED_NUMBERS = 100_000_000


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
        self.scale = spread + 0.05 * np.median(spread) + np.float32(1e-6)  # a dead unit stays quiet
        self.within = np.divide(images, self.scale, out=images)
        self.class_means = (class_means - self.centre) / self.scale
        self.concepts = (concepts - concept_centre) / self.scale
        self.gap = (self.centre - concept_centre) / self.scale  # from the concepts to the images
        self.scatter = (self.within.T @ self.within).astype(np.float64)

    def project(self, directions: Floats) -> Floats:
        """The fitted images along each column of `directions`."""
        return (
            self.within @ directions.astype(np.float32)
            + (self.class_means @ directions)[self.labels]
        )


def spaces(
    images: Features, labels: Ints, rows: Ints, concepts: Mapping[str, Floats], codes: Ints
) -> dict[str, Space]:
    """A space of the images in `rows` for each depth, leaving out a depth that repeats the next one."""
    labels = np.unique(labels[rows], return_inverse=True)[1]
    depths = list(concepts)
    repeats = {
        depth
        for depth, following in pairwise(depths)
        if np.array_equal(concepts[depth], concepts[following])
    }
    return {
        depth: Space(images[depth][rows], labels, concepts[depth], codes)
        for depth in depths
        if depth not in repeats
    }


def affordable(images: Features) -> Ints:
    """As many rows as fit in bounded memory, in order."""
    count = FITTED_NUMBERS // sum(array.shape[1] for array in images.values())
    return np.sort(np.random.default_rng(0).permutation(len(next(iter(images.values()))))[:count])
