"""Concept activation vectors (CAVs) at one depth: fitted on concept images, then refitted on data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, helmert

from cdro.concepts.embedded import EmbeddedConcept
from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, cosine, means_by, unit
from cdro.data.index import UNKNOWN
from cdro.encoders.backbone import LAYOUT
from cdro.encoders.features import Features
from cdro.groups.mixture import Mixture, with_known
from cdro.groups.ridge import Ridge

# Past this many features in all, a random part of the images is fitted.
FITTED_NUMBERS = 100_000_000
FOLDS = 4
SHRINKAGE = 0.15  # added to the covariance's diagonal, times features / concept images
REFITS = 4  # more of them drift away from the concept, toward whatever clusters best
SLIPS = 0.05  # the chance that a checked value is wrong, or that its image does not show it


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
        self.scale = spread + 0.05 * np.median(spread) + np.float32(1e-6)  # for constant features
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
    accuracy: float  # on held-out concept images


def joint_cavs(space: Space) -> Cavs:
    """One linear discriminant for all the values."""
    concepts, codes = space.concepts, space.codes
    # Stratified folds: each value's images go to them in turn.
    folds = np.argsort(np.argsort(codes, kind="stable")) % FOLDS
    right = 0
    for fold in range(FOLDS):
        held = folds == fold
        weights, bias = _discriminant(space, concepts[~held], codes[~held])
        right += ((concepts[held] @ weights + bias).argmax(axis=1) == codes[held]).sum()
    return Cavs(*_discriminant(space, concepts, codes), float(right / len(codes)))


def _discriminant(space: Space, concepts: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """The images' own covariance counts as noise too, so a CAV avoids what varies among them."""
    count, width = concepts.shape
    means, residuals = means_by(concepts, codes).T, centred(concepts, codes)
    noise = space.scatter / len(space.within) + residuals.T @ residuals / count
    noise[np.diag_indices(width)] += SHRINKAGE * width / count + 1e-4
    weights = cho_solve(cho_factor(noise), means)
    return weights, -(means * weights).sum(axis=0) / 2


@dataclass(frozen=True)
class Fit:
    directions: Floats  # (width, values - 1): the refitted CAVs, as contrasts between values
    scores: Floats  # each image's place along them, as if it had been left out
    mixture: Mixture  # of those
    posterior: Floats  # (images, values)
    evidence: float  # for this fit, from the values that the user has checked


class Refitter:
    """Ridge regression of the images' values on their features, both taken within the class."""

    def __init__(self, space: Space, known: Ints, units: Ints) -> None:
        """`known` has the values that the user has checked, and UNKNOWN for the other images."""
        self.space, self.known = space, known
        self.ridge = Ridge(space.within, units, space.scatter)
        self.concept_means = means_by(space.concepts, space.codes)
        self.contrasts = helmert(len(self.concept_means)).T

    def fit(self, start: Ints) -> Fit:
        """From a first guess at each image's value, refit the CAVs and the mixture in turn."""
        posterior = with_known(np.eye(len(self.contrasts))[start], self.known)
        for _ in range(REFITS):
            directions, scores = self._regress(posterior)
            mixture, posterior = Mixture.fit(scores, self.space.labels, posterior, self.known)
        return Fit(directions, scores, mixture, posterior, self._evidence(mixture, scores))

    def _evidence(self, mixture: Mixture, scores: Floats) -> float:
        """The log of how much likelier left-out scores make the checked values than classes do."""
        if not (checked := self.known != UNKNOWN).any():
            return 0
        labels = self.space.labels
        values = np.eye(len(self.contrasts), dtype=bool)[self.known[checked]]
        by_class = means_by(values * 1.0, labels[checked])[labels[checked]]
        by_scores = mixture.posterior(scores, labels)[checked]
        return float(np.log((by_scores + SLIPS) / (by_class + SLIPS))[values].sum())

    def transfer(self, fit: Fit) -> float:
        """How well the concept images' places along the CAVs correlate with their values' places."""
        expected = fit.mixture.means[self.space.codes]
        return cosine(self.space.concepts @ fit.directions, expected - expected.mean(axis=0))

    def alignment(self, posterior: Floats) -> float:
        """The cosine between how two values differ in the data and in the concept images.

        A mean over pairs of values, each weighted by how often the two share a class.
        """
        values = centred(posterior, self.space.labels)
        overlap = values.T @ values
        moments = values.T.astype(np.float32) @ self.space.within
        effects = np.linalg.solve(overlap + 1e-3 * np.eye(len(overlap)), moments)
        first, second = np.triu_indices(len(overlap), 1)
        seen, named = (means[first] - means[second] for means in (effects, self.concept_means))
        lengths = np.linalg.norm(seen, axis=1) * np.linalg.norm(named, axis=1)
        cosines = (seen * named).sum(axis=1) / (lengths + 1e-12)
        return float(np.average(cosines, weights=abs(overlap[first, second]) + 1e-9))

    def _regress(self, posterior: Floats) -> tuple[Floats, Floats]:
        """The directions, and each image's scores as if it had been left out of the fit."""
        space = self.space
        directions, scores = self.ridge.left_out(centred(posterior @ self.contrasts, space.labels))
        scores = scores + (space.class_means @ directions)[space.labels]
        size = scores.std() + 1e-12
        return directions / size, scores / size
