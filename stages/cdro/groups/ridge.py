"""Ridge regression that can score each image as if it had been left out of the fit."""

import numpy as np

from cdro.core.arrays import Floats


class Ridge:
    def __init__(self, features: Floats, scatter: Floats | None = None) -> None:
        """`features` are centred and standardised, and `scatter` is their product with themselves."""
        self.features, (images, width) = features, features.shape
        scatter = (features.T @ features).astype(np.float64) if scatter is None else scatter
        self.inverse = np.linalg.inv(scatter + (width / 2 + 1e-4 * images) * np.eye(width))
        self.leverage = np.einsum("ij,ij->i", features @ self.inverse.astype(np.float32), features)

    def left_out(self, targets: Floats) -> tuple[Floats, Floats]:
        """The weights, and the scores. Wide features would otherwise confirm any targets."""
        weights = self.inverse @ (targets.T.astype(np.float32) @ self.features).T
        scores = self.features @ weights.astype(np.float32)
        return weights, scores - (self.leverage / (1 - self.leverage))[:, None] * (targets - scores)
