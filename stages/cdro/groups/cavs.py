"""Concept activation vectors (CAVs) of all of an attribute's values at once, at one depth."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cdro.arrays import Floats, Ints
from cdro.groups.space import Space
from cdro.moments import centred, means_by

FOLDS = 4
SHRINKAGE = 0.3  # of the covariance, for each feature a concept image


def joint_cavs(space: Space) -> dict[str, Floats]:
    """Linear discriminants: `weights` (width, values), `bias`, and their held-out `accuracy`."""
    concepts, codes = space.concepts, space.codes
    # Each value's images are dealt round the folds, so that no fold takes all of a value.
    folds = np.argsort(np.argsort(codes, kind="stable")) % FOLDS
    right = 0
    for fold in range(FOLDS):
        held = folds == fold
        weights, bias = _discriminant(space, concepts[~held], codes[~held])
        right += ((concepts[held] @ weights + bias).argmax(axis=1) == codes[held]).sum()
    weights, bias = _discriminant(space, concepts, codes)
    return {"weights": weights, "bias": bias, "accuracy": np.array(right / len(codes))}


def _discriminant(space: Space, concepts: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """The images' own covariance counts as noise too, so a CAV avoids what varies among them."""
    count, width = concepts.shape
    means, residuals = means_by(concepts, codes).T, centred(concepts, codes)
    noise = space.scatter / len(space.within) + residuals.T @ residuals / count
    noise[np.diag_indices(width)] += SHRINKAGE * width / count + 1e-4
    weights = cho_solve(cho_factor(noise), means)
    return weights, -(means * weights).sum(axis=0) / 2
