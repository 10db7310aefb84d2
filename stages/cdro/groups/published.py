"""The labelling rule of Yang et al. (CVPR 2024)."""

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from cdro.arrays import Floats, Ints


def cosines(features: Floats, cavs: Floats) -> Floats:
    """(images, values)."""
    similarity: Floats = normalize(features) @ normalize(cavs).T
    return similarity


def label_by_top_component(similarity: Floats, seed: int) -> Ints:
    """Each value claims the highest component of a mixture fitted to its own scores.

    `similarity` is (images, values). The later value wins an image that two claim, and an image
    that none claims gets a random one.
    """
    images, values = similarity.shape
    codes = np.random.default_rng(seed).integers(values, size=images)
    for code in range(values):
        scores = similarity[:, [code]].astype(np.float64)
        mixture = GaussianMixture(values, random_state=seed).fit(scores)
        codes[mixture.predict(scores) == mixture.means_.argmax()] = code
    return codes
