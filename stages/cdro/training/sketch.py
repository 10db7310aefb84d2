"""A sketch of a training set: enough to recognise many of its images, too little to be sure of one."""

import numpy as np

from cdro.core.arrays import Flags, Ints


def sketch_of(hashes: Ints) -> Flags:
    """Each image sets one bit. About two in five other images find theirs set too."""
    bits = np.zeros(8 * (len(hashes) // 4 + 1), bool)
    bits[hashes % len(bits)] = True
    return bits


def share_seen(sketch: Flags, hashes: Ints) -> float:
    """The least share of these images that the sketch likely has."""
    chance = sketch.mean()
    hits = sketch[hashes % len(sketch)].mean() - 3 * np.sqrt(chance * (1 - chance) / len(hashes))
    return float(max(hits - chance, 0) / (1 - chance))
