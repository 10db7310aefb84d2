"""Ridge regression that can score each image as if it had been left out of the fit."""

import numpy as np

from cdro.core.arrays import Floats, Ints, chunks

LARGEST = 50  # images of a unit that are left out together. A larger one is, say, a site


class Ridge:
    def __init__(self, features: Floats, units: Ints, scatter: Floats | None = None) -> None:
        """`features` are centred and standardised, and `scatter` is their product with themselves.

        An image is left out with the rest of its unit, since copies would vouch for each other.
        """
        self.features, (images, width) = features, features.shape
        scatter = (features.T @ features).astype(np.float64) if scatter is None else scatter
        self.inverse = np.linalg.inv(scatter + (width / 2 + 1e-4 * images) * np.eye(width))
        # For each block of units, what turns their residuals into those of a fit without them.
        self.blocks, inverse = [], self.inverse.astype(np.float32)
        for rows in _by_size(units):
            own = features[rows]
            hat = (own.reshape(-1, width) @ inverse).reshape(own.shape) @ own.mT
            self.blocks.append((rows, np.linalg.inv(np.eye(rows.shape[1]) - hat)))

    def left_out(self, targets: Floats) -> tuple[Floats, Floats]:
        """The weights, and the scores. Wide features would otherwise confirm any targets."""
        weights = self.inverse @ (targets.T.astype(np.float32) @ self.features).T
        residuals = targets - self.features @ weights.astype(np.float32)
        for rows, widening in self.blocks:
            residuals[rows] = widening @ residuals[rows]
        return weights, targets - residuals


def _by_size(units: Ints) -> list[Ints]:
    """Every row, in arrays of (units, size)."""
    order = np.argsort(units, kind="stable")
    counts = np.unique(units, return_counts=True)[1]
    sizes = np.where(counts > LARGEST, 1, counts).repeat(counts)
    alike = (order[sizes == size].reshape(-1, size) for size in np.unique(sizes))
    return [own[part] for own in alike for part in chunks(len(own), 8192 // own.shape[1])]
