"""CAVs that are refitted on the data, at one depth or at several together."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from cdro.core.arrays import Floats, Ints, NamedArrays
from cdro.core.moments import centred, means_by
from cdro.data.index import UNKNOWN
from cdro.groups.cavs import Space
from cdro.groups.mixture import Mixture, with_known
from cdro.groups.ridge import Ridge

REFITS = 4  # more of them drift away from the concept, toward whatever clusters best
SLIPS = 0.05  # the chance that a checked value is wrong, or that its image does not show it
BLENDING = 0.02  # the penalty on the weights of depths' scores, as a share of their variance


@dataclass(frozen=True)
class Fit:
    # By depth, (width, values - 1): the refitted CAVs, as contrasts between values.
    directions: NamedArrays
    scores: Floats  # each image's place along them, as if it had been left out
    mixture: Mixture  # of those
    posterior: Floats  # (images, values)
    evidence: float  # for this fit, from the values that the user has checked


class Depth:
    """Ridge regression of the images' values on their features, both taken within the class."""

    def __init__(self, space: Space, units: Ints) -> None:
        self.space, self.ridge = space, Ridge(space.within, units, space.scatter)

    def regress(self, targets: Floats) -> tuple[Floats, Floats]:
        """The directions, and each image's scores as if it had been left out of the fit."""
        directions, scores = self.ridge.left_out(targets)
        return directions, scores + (self.space.class_means @ directions)[self.space.labels]


def refit(depths: dict[str, Depth], start: Ints, labels: Ints, known: Ints, values: int) -> Fit:
    """From a first guess at each image's value, refit the CAVs and the mixture in turn.

    `known` has the values that the user has checked, and UNKNOWN for the other images.
    """
    posterior = with_known(np.eye(values)[start], known)
    for _ in range(REFITS):
        targets = centred(posterior @ helmert(values).T, labels)
        directions, parts = zip(*(own.regress(targets) for own in depths.values()), strict=True)
        stacked = np.hstack(parts)
        blend = _blend(stacked, targets, labels) if len(depths) > 1 else np.eye(values - 1)
        scores = stacked @ blend
        size = scores.std() + 1e-12
        mixture, posterior = Mixture.fit(scores := scores / size, labels, posterior, known)
    shares = np.split(blend / size, len(depths))
    found = {d: own @ share for d, own, share in zip(depths, directions, shares, strict=True)}
    return Fit(found, scores, mixture, posterior, _evidence(mixture, scores, labels, known))


def _blend(scores: Floats, targets: Floats, labels: Ints) -> Floats:
    """The weights of a second ridge regression, on every depth's scores."""
    within = centred(scores, labels)
    scatter = within.T @ within
    penalty = np.diag(BLENDING * scatter.diagonal() + 1e-12)
    return np.linalg.solve(scatter + penalty, within.T @ targets)


def _evidence(mixture: Mixture, scores: Floats, labels: Ints, known: Ints) -> float:
    """The log of how much likelier left-out scores make the checked values than classes do."""
    if not (checked := known != UNKNOWN).any():
        return 0
    values = np.eye(len(mixture.means), dtype=bool)[known[checked]]
    by_class = means_by(values * 1.0, labels[checked])[labels[checked]]
    by_scores = mixture.posterior(scores, labels)[checked]
    return float(np.log((by_scores + SLIPS) / (by_class + SLIPS))[values].sum())
