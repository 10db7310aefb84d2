"""The CAVs and the labelling rule of Yang et al. (CVPR 2024).

scikit-learn is imported only where it is used, since it takes a second to load.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.core.arrays import Floats, Ints
from cdro.core.errors import CdroError
from cdro.encoders.features import Features
from cdro.groups.assignment import Detection


def one_against_rest(features: Floats, codes: Ints, seed: int) -> Floats:
    """The published CAVs, (values, width): each value's images against as many of the others'."""
    from sklearn.linear_model import LogisticRegression

    cavs = []
    for code in range(codes.max() + 1):
        own, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        contrast = np.random.default_rng(seed).permutation(others)[: len(own)]
        rows = np.concatenate([own, contrast])
        probe = LogisticRegression(max_iter=1000).fit(features[rows], codes[rows] == code)
        cavs.append(probe.coef_[0])
    return np.stack(cavs)


def label_by_top_component(similarity: Floats, seed: int) -> Ints:
    """Each value claims the highest component of a mixture fitted to its own scores.

    `similarity` is (images, values). The later value wins an image that two claim, and an image
    that none claims gets a random one.
    """
    images, values = similarity.shape
    codes = np.random.default_rng(seed).integers(values, size=int(images))
    for code, mixture in enumerate(_mixtures(similarity, seed)):
        codes[mixture.predict(similarity[:, [code]]) == mixture.means_.argmax()] = code
    return codes


def _mixtures(similarity: Floats, seed: int) -> list[Any]:
    from sklearn.mixture import GaussianMixture

    images, values = similarity.shape
    if images < values:
        cause = f"The published rule fits {values} components a split, and one has {images} images."
        raise CdroError(cause, "Give it more images, or use the joint rule.")
    return [GaussianMixture(values, random_state=seed).fit(s[:, None]) for s in similarity.T]


@dataclass(frozen=True)
class PublishedRule:
    """The same interface as `JointRule`."""

    values: list[str]
    detection: Detection
    cavs: Floats
    seed: int

    @property
    def depths(self) -> set[str]:
        return {self.detection.depth}

    def similarity(self, features: Features, rows: Ints | slice) -> Floats:
        from sklearn.preprocessing import normalize

        own = features[self.detection.depth][rows]
        return (normalize(own.astype(np.float64)) @ normalize(self.cavs).T)[:, None]

    def posterior(self, similarity: Floats, labels: Ints) -> Floats:
        return np.eye(len(self.cavs))[label_by_top_component(similarity[:, 0], self.seed)]

    training_posterior = posterior

    def components(self, similarity: Floats) -> Floats:
        tails = np.full(len(self.cavs), np.inf)
        fits = _mixtures(similarity[:, 0], self.seed)
        parts = [[m.weights_, m.means_.ravel(), m.covariances_.ravel() ** 0.5, tails] for m in fits]
        return np.array(parts).transpose(0, 2, 1)


def fit_published_rule(concept: EmbeddedConcept, depth: str, seed: int) -> PublishedRule:
    cavs = one_against_rest(concept.features[depth], concept.codes, seed)
    detection = Detection(shown=concept.origin != "unmatched", depth=depth)
    return PublishedRule(concept.values, detection, cavs, seed)
