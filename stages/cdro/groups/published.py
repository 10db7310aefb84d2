"""The CAVs and the labelling rule of Yang et al. (CVPR 2024)."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from cdro.arrays import Floats, Ints
from cdro.errors import CdroError
from cdro.groups.finding import Finding


def one_against_rest(features: Floats, codes: Ints, seed: int) -> Floats:
    """The published CAVs, (values, width): each value's images against as many of the others'."""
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


def _mixtures(similarity: Floats, seed: int) -> list[GaussianMixture]:
    images, values = similarity.shape
    if images < values:
        raise CdroError(
            f"The published rule fits {values} components to each split, and one has {images} images.\n"
            "Give it more images, or use the joint rule."
        )
    return [GaussianMixture(values, random_state=seed).fit(s[:, None]) for s in similarity.T]


class PublishedRule:
    """The same interface as `JointRule`."""

    def __init__(self, depth: str, cavs: Floats, seed: int) -> None:
        self.cavs, self.seed = cavs, seed
        self.finding = Finding(shown=True, depth=depth)

    def similarity(self, features: Floats) -> Floats:
        return normalize(features.astype(np.float64)) @ normalize(self.cavs).T

    def posterior(self, similarity: Floats, labels: Ints) -> Floats:
        return np.eye(len(self.cavs))[label_by_top_component(similarity, self.seed)]

    def components(self, similarity: Floats) -> Floats:
        normal = np.full(len(self.cavs), np.inf)
        parts = [
            [m.weights_, m.means_.ravel(), np.sqrt(m.covariances_.ravel()), normal]
            for m in _mixtures(similarity, self.seed)
        ]
        return np.array(parts).transpose(0, 2, 1)
