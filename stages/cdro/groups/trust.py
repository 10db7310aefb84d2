"""How far a reading of the concept can be trusted, with no true values to compare it with."""

from functools import reduce

import numpy as np
from scipy.special import entr, softmax

from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, cosine, means_by
from cdro.data.index import UNKNOWN
from cdro.groups.assignment import DepthScore
from cdro.groups.cavs import Cavs, Fit, Refitter

Refitters = dict[str, Refitter]  # by depth
Reading = tuple[float, Floats]  # the log of its merit, and its posterior
WIDE = 40  # features, from which a depth has a full say


def score_of(depth: str, fit: Fit, refitters: Refitters, cavs: dict[str, Cavs]) -> DepthScore:
    """Every depth has a say in the match, by how well it tells the concept images apart."""
    chance = 1 / fit.posterior.shape[1]
    # Among few features, two directions align by chance.
    says = [max(c.accuracy - chance, 0.01) ** 2 * min(len(c.weights), WIDE) for c in cavs.values()]
    alignment = np.average(
        [own.alignment(fit.posterior) for own in refitters.values()], weights=says
    )
    match = max(alignment, 0) * max(refitters[depth].transfer(fit), 0) ** 0.5
    match *= cavs[depth].accuracy > chance  # or else the values may well have each other's names
    checked = np.mean(refitters[depth].known != UNKNOWN)  # those are the concept for sure
    return DepthScore(
        depth=depth,
        concept_accuracy=cavs[depth].accuracy,
        separation=_separation(fit.posterior, refitters[depth].space.labels),
        match=match + (1 - match) * checked,
    )


def _separation(posterior: Floats, labels: Ints) -> float:
    """1 - H(value | class, features) / H(value | class). A copy of the class gets 0."""
    before = entr(means_by(posterior, labels)).sum(axis=1)[labels].sum()
    return float(max(before - entr(posterior).sum(), 0) / (before + 1e-3))


def agreement(chosen: Ints, readings: list[Reading], labels: Ints) -> float:
    """The mean correlation, within classes, of the `chosen` values with those of all the readings.

    Each counts by the square of its merit, so a mark that only one depth can see is not outvoted.
    """
    values = np.eye(readings[0][1].shape[1], dtype=np.float32)
    ours = centred(values[chosen], labels)
    cosines = [cosine(ours, centred(values[own.argmax(axis=1)], labels)) for _, own in readings]
    return max(float(softmax([2 * merit for merit, _ in readings]) @ cosines), 0)


def doubt_in(chosen: Ints, readings: list[Reading]) -> Floats:
    """The chance of each `chosen` value being wrong, by the best readings together.

    One alone is sure of its worst mistakes, such as taking a whole cluster for a minority.
    """
    says = softmax([4 * merit for merit, _ in readings])
    together = reduce(np.add, (say * own for say, (_, own) in zip(says, readings, strict=True)))
    return np.sum(together, axis=1, where=np.arange(together.shape[1]) != chosen[:, None])
