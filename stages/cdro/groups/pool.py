"""The best readings of a concept, which decide each image's value together.

A depth makes up clusters of its own, such as one kind of object, which the others do not share.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax

from cdro.core.arrays import Floats, Ints, NamedArrays
from cdro.core.moments import unit
from cdro.data.index import UNKNOWN
from cdro.encoders.features import Features
from cdro.groups.cavs import Space
from cdro.groups.mixture import TAILS, Mixture
from cdro.groups.readings import Reading
from cdro.groups.refit import Fit

POOLED = 2500  # images. More tell surely which depth is best, and the others only dilute it
POWER = 8  # of a reading's separation times match, in its say. Lower ones lose real counterexamples
FAINT = 0.05  # of the best one's say, below which a reading is left out
SUREST = 1e-9  # as a chance, so that no reading has a veto


@dataclass(frozen=True)
class Member:
    """One reading, as it applies to any images."""

    say: float
    scaling: dict[str, tuple[Floats, Floats]]  # by depth: unit-length features' centre and scale
    directions: NamedArrays
    mixture: Mixture

    @classmethod
    def of(cls, fit: Fit, say: float, spaces: dict[str, Space]) -> Self:
        scaling = {depth: (spaces[depth].centre, spaces[depth].scale) for depth in fit.directions}
        return cls(say, scaling, fit.directions, fit.mixture)

    @property
    def contrasts(self) -> Floats:
        return helmert(len(self.mixture.means))

    def similarity(self, features: Features, rows: Ints | slice) -> Floats:
        """(rows, values): the position along each value's refitted CAV."""
        parts = [
            (unit(features[depth][rows]) - centre) / scale @ self.directions[depth]
            for depth, (centre, scale) in self.scaling.items()
        ]
        return np.sum(parts, axis=0) @ self.contrasts

    def posterior(self, similarity: Floats, labels: Ints) -> Floats:
        mixture, scores = self.mixture, similarity @ self.contrasts.T
        unknown = np.full(len(labels), UNKNOWN)
        return mixture.rescaled(scores, labels, mixture.posterior(scores, labels), unknown)

    def components(self, shares: Floats) -> Floats:
        """(CAVs, components, 4): the weight, centre, scale and tails of each curve along a CAV."""
        mixture, contrasts = self.mixture, self.contrasts
        scales = np.sqrt(np.einsum("ic,vij,jc->cv", contrasts, mixture.covariances, contrasts))
        parts = shares, (mixture.means @ contrasts).T, scales, TAILS
        return np.stack(np.broadcast_arrays(*parts), axis=-1)


def pool_of(
    readings: list[Reading], spaces: dict[str, Space], labels: Ints, known: Ints
) -> tuple[list[Member], Floats]:
    """With the posterior of the images that they were fitted to. The first reading is the best."""
    says = np.exp([POWER * (own.merit - readings[0].merit) for own in readings])
    heard = [(own.fit, say) for own, say in zip(readings, says, strict=True) if say >= FAINT]
    members = [Member.of(fit, float(say), spaces) for fit, say in heard]
    found = (fit.mixture.rescaled(fit.scores, labels, fit.posterior, known) for fit, _ in heard)
    return members, pooled(members, found)


def pooled(members: list[Member], posteriors: Iterable[Floats]) -> Floats:
    """Their geometric mean, weighted by their says."""
    logs = (own.say * np.log(p + SUREST) for own, p in zip(members, posteriors, strict=True))
    return softmax(reduce(np.add, logs) / sum(own.say for own in members), axis=1)
