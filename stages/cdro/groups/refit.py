"""Refitting CAVs on the images themselves, which bridges the gap from the concept images."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from cdro.arrays import Floats, Ints
from cdro.groups.mixture import Mixture
from cdro.groups.space import Space
from cdro.moments import centred, means_by

REFITS = 4  # more of them drift away from the concept, toward whatever clusters best
MIXTURE_STEPS = 3


@dataclass(frozen=True)
class Fit:
    directions: Floats  # (width, values - 1): the refitted CAVs, as contrasts between values
    mixture: Mixture  # of the images along them
    posterior: Floats  # (images, values)


class Refitter:
    """Ridge regression of the images' values on their features, both taken within the class."""

    def __init__(self, space: Space) -> None:
        self.space = space
        images, width = space.within.shape
        self.inverse = np.linalg.inv(space.scatter + (width + 1e-4 * images) * np.eye(width))
        spread = space.within @ self.inverse.astype(np.float32)
        self.leverage = np.einsum("ij,ij->i", spread, space.within)
        self.concept_means = means_by(space.concepts, space.codes)
        self.contrasts = helmert(len(self.concept_means)).T

    def fit(self, start: Ints) -> Fit:
        """From a first guess at each image's value, refit the CAVs and the mixture in turn."""
        posterior: Floats = np.eye(len(self.contrasts))[start]
        for _ in range(REFITS):
            directions, scores = self._regress(posterior)
            mixture, posterior = Mixture.fit(scores, self.space.labels, posterior, MIXTURE_STEPS)
        return Fit(directions, mixture, posterior)

    def round_trip(self, posterior: Floats) -> float:
        """Accuracy on the concept images of a classifier that saw only the labelled data."""
        directions, scores = self._regress(posterior)
        means = posterior.T @ scores / (posterior.sum(axis=0)[:, None] + 1e-9)
        residuals = scores - posterior @ means
        noise = residuals.T @ residuals / len(scores) + 1e-6 * np.eye(scores.shape[1])
        means -= means.mean(axis=0)  # as the concept images are centred
        weights = np.linalg.solve(noise, means.T)
        votes = self.space.concepts @ directions @ weights - (means.T * weights).sum(axis=0) / 2
        return float(np.mean(votes.argmax(axis=1) == self.space.codes))

    def alignment(self, posterior: Floats) -> float:
        """The cosine between how two values differ in the data and in the concept images.

        A mean over pairs of values, each weighted by how often the two share a class.
        """
        values = centred(posterior, self.space.labels)
        overlap = values.T @ values
        moments = values.T.astype(np.float32) @ self.space.within
        effects = np.linalg.solve(overlap + 1e-3 * np.eye(len(overlap)), moments)
        first, second = np.triu_indices(len(overlap), 1)
        seen, named = (means[first] - means[second] for means in (effects, self.concept_means))
        lengths = np.linalg.norm(seen, axis=1) * np.linalg.norm(named, axis=1)
        cosines = (seen * named).sum(axis=1) / (lengths + 1e-12)
        return float(np.average(cosines, weights=abs(overlap[first, second]) + 1e-9))

    def _regress(self, posterior: Floats) -> tuple[Floats, Floats]:
        """The directions, and each image's scores as if it had been left out of the fit.

        Otherwise wide features would simply confirm each image's current guess.
        """
        space = self.space
        targets = centred(posterior @ self.contrasts, space.labels)
        directions = self.inverse @ (targets.T.astype(np.float32) @ space.within).T
        scores = space.project(directions)
        errors = targets - centred(scores, space.labels)
        scores -= (self.leverage / (1 - self.leverage))[:, None] * errors
        size = scores.std() + 1e-12
        return directions / size, scores / size
