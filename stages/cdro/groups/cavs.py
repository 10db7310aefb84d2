"""Concept activation vectors: the directions in feature space that tell values apart."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from cdro.arrays import Floats, Ints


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
