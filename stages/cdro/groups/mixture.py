"""One mixture over all of an attribute's values, with shares that depend on the class."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.special import softmax

from cdro.core.arrays import Floats, Ints, chunks
from cdro.core.moments import sums_by
from cdro.data.index import UNKNOWN

TAILS = 8  # Student's degrees of freedom. Under normal tails, every outlier looks like a minority.
STEPS = 3  # of expectation-maximisation, after each refit of the CAVs
SHARPNESS = 1.08  # a power on the shares. Without it, a rare value grows on a common one's tail
POOLING = 0.5  # how far each value's covariance is drawn toward the common one
RESCALINGS = 5  # further steps, in which each class gives the curves widths of its own
STEADINESS = 100  # images' worth of belief that those are the common widths


@dataclass(frozen=True)
class Mixture:
    means: Floats  # (values, width)
    covariances: Floats  # (values, width, width)

    @classmethod
    def fit(
        cls, scores: Floats, labels: Ints, posterior: Floats, known: Ints
    ) -> tuple[Self, Floats]:
        """Expectation-maximisation from `posterior`, (images, values). Returns the new one too."""
        weights, width = posterior, scores.shape[1]
        parts = _parts(scores)
        for _ in range(STEPS):
            means = weights.T @ scores / (weights.sum(axis=0)[:, None] + 1e-9)
            scatters = reduce(np.add, (_scatters(scores[p], weights[p], means) for p in parts))
            common = scatters.sum(axis=0) / len(scores) + 1e-6 * np.eye(width)
            own = scatters / (posterior.sum(axis=0)[:, None, None] + 1e-9)
            mixture = cls(means, POOLING * common + (1 - POOLING) * own)
            distances = mixture._distances(scores)
            posterior = with_known(
                _bayes(mixture._log_density(distances), labels, posterior), known
            )
            weights = posterior * _typicality(distances, width)
        return mixture, posterior

    def posterior(self, scores: Floats, labels: Ints) -> Floats:
        """For other images. Their shares are estimated afresh, since splits may differ in them."""
        density = self._log_density(self._distances(scores))
        posterior = np.ones_like(density)
        for _ in range(30):
            posterior = _bayes(density, labels, posterior)
        return posterior

    def rescaled(self, scores: Floats, labels: Ints, posterior: Floats, known: Ints) -> Floats:
        """The posterior once each value's curve has a width for each class.

        A rare group's scores trail toward its class's usual value. A curve as narrow as other classes
        make it would keep only the most striking members, which are also the hardest to classify.
        """
        distances, width = self._distances(scores), scores.shape[1]
        scales = np.ones_like(distances)
        for _ in range(RESCALINGS):
            weights = posterior * _typicality(distances / scales, width)
            spreads, sizes = (
                sums_by(weights * distances, labels) / width,
                sums_by(posterior, labels),
            )
            scales = ((spreads + STEADINESS) / (sizes + STEADINESS))[labels]
            density = self._log_density(distances / scales) - width / 2 * np.log(scales)
            posterior = with_known(_bayes(density, labels, posterior), known)
        return posterior

    def _distances(self, scores: Floats) -> Floats:
        """Squared Mahalanobis distances, (images, values)."""
        whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances))
        whitened = (whiteners @ _offsets(scores[part], self.means) for part in _parts(scores))
        return np.hstack([np.einsum("vwi,vwi->vi", z, z) for z in whitened]).T

    def _log_density(self, distances: Floats) -> Floats:
        """But for a constant. In float32, whose logarithms and exponentials are vectorised."""
        spread = np.linalg.slogdet(self.covariances).logabsdet.astype(np.float32)
        logs = np.log(np.add(distances, TAILS, dtype=np.float32))
        return logs * (-(TAILS + self.means.shape[1]) / 2) - spread / 2


def _typicality(distances: Floats, width: int) -> Floats:
    """An image's weight in the fit of a Student's curve, which is low in the tails."""
    return (TAILS + width) / (TAILS + distances)


def _parts(scores: Floats) -> list[slice]:
    """Of a size that keeps the offsets from every mean in the processor's cache."""
    return [*chunks(len(scores), max(2**16 // (scores.shape[1] + 1) ** 2, 64))]


def _offsets(scores: Floats, means: Floats) -> Floats:
    """(values, width, images)"""
    return np.ascontiguousarray(scores.T) - means[..., None]


def _scatters(scores: Floats, weights: Floats, means: Floats) -> Floats:
    offsets = _offsets(scores, means)
    return (offsets * np.ascontiguousarray(weights.T)[:, None]) @ offsets.mT


def with_known(posterior: Floats, known: Ints) -> Floats:
    rows = np.flatnonzero(known != UNKNOWN)
    posterior[rows] = np.eye(posterior.shape[1])[known[rows]]
    return posterior


def _bayes(log_density: Floats, labels: Ints, posterior: Floats) -> Floats:
    """The next posterior, with each class's shares of the values counted from the last one."""
    log_shares = SHARPNESS * np.log(sums_by(posterior, labels) + 0.5, dtype=log_density.dtype)
    return softmax(log_density + log_shares.T[:, labels].T, axis=1)
