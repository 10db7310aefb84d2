"""Lengths, sums and means of rows of features."""

import numpy as np
from scipy.sparse import csr_array

from cdro.core.arrays import Floats, Ints


def unit(features: Floats) -> Floats:
    rows = np.asarray(features, np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def cosine(first: Floats, second: Floats) -> float:
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def sums_by(rows: Floats, keys: Ints) -> Floats:
    """The sum of the rows that have each key."""
    return csr_array((np.ones(len(keys), rows.dtype), (keys, np.arange(len(keys))))) @ rows


def means_by(rows: Floats, keys: Ints) -> Floats:
    return (sums_by(rows, keys) / np.bincount(keys).clip(1)[:, None]).astype(rows.dtype)


def centred(rows: Floats, keys: Ints) -> Floats:
    return rows - means_by(rows, keys)[keys]
