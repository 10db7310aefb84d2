"""How far a reading of the concept can be trusted, with no true values to compare it with."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax

from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, cosine, means_by, sums_by, unit
from cdro.groups.cavs import Cavs, Space, say_for
from cdro.groups.refit import Fit

WIDE = 40  # features, from which a depth has a full say


class Vote(NamedTuple):
    """What one reading makes of the images."""

    merit: float  # as a log
    posterior: Floats


def match_of(fit: Fit, spaces: dict[str, Space], cavs: dict[str, Cavs]) -> float:
    return max(_alignment(fit.posterior, spaces, cavs), 0) * max(_transfer(fit, spaces), 0) ** 0.5


def _alignment(posterior: Floats, spaces: dict[str, Space], cavs: dict[str, Cavs]) -> float:
    """The cosine between how two values differ in the data and in the concept images.

    A mean over depths, by how well each tells those two apart, and then over pairs of values, by how
    often the two share a class.
    """
    values = centred(posterior, next(iter(spaces.values())).labels)
    overlap, cosines, says = values.T @ values, [], []
    first, second = pairs = np.triu_indices(len(overlap), 1)
    for depth, space in spaces.items():
        moments = values.T.astype(np.float32) @ space.within
        effects = np.linalg.solve(overlap + 1e-3 * np.eye(len(overlap)), moments)
        named = means_by(space.concepts, space.codes)
        cosines.append(np.vecdot(*(unit(own[first] - own[second]) for own in (effects, named))))
        # Among few features, two directions align by chance.
        says.append(say_for(cavs[depth].by_pair, 2) * min(len(space.scale), WIDE))
    by_pair = np.average(cosines, axis=0, weights=says)
    return float(np.average(by_pair, weights=abs(overlap[pairs]) + 1e-9))


def _transfer(fit: Fit, spaces: dict[str, Space]) -> float:
    """How well the mixture's boundary between two values sorts their concept images.

    A mean of correlations over all pairs, so that two values which it confuses are not overlooked.
    """
    means, codes = fit.mixture.means, next(iter(spaces.values())).codes
    scores = reduce(np.add, (spaces[d].concepts @ own for d, own in fit.directions.items()))
    votes = means @ np.linalg.solve(fit.mixture.covariances.mean(axis=0), scores.T)
    # [a, b]: over a's concept images, the mean and the scatter of a's lead over b.
    leads = votes[codes, np.arange(len(codes)), None] - votes.T
    mean, scatter = means_by(leads, codes), sums_by(centred(leads, codes) ** 2, codes)
    sizes = np.bincount(codes)
    apart = (mean + mean.T) / np.sqrt(np.add.outer(1 / sizes, 1 / sizes))
    correlations = apart / (np.sqrt(apart**2 + scatter + scatter.T) + 1e-12)
    return float(correlations[np.triu_indices(len(means), 1)].mean())


def separation_of(posterior: Floats, labels: Ints) -> float:
    """1 - H(value | class, features) / H(value | class). A copy of the class gets 0."""
    before = entr(means_by(posterior, labels)).sum(axis=1)[labels].sum()
    return float(max(before - entr(posterior).sum(), 0) / (before + 1e-3))


def agreement(chosen: Ints, votes: list[Vote], labels: Ints) -> float:
    """The mean correlation, within classes, of the `chosen` values with those of all the readings.

    Each counts by the square of its merit, so a mark that only one depth can see is not outvoted.
    """
    values = np.eye(votes[0].posterior.shape[1], dtype=np.float32)
    ours = centred(values[chosen], labels)
    cosines = [cosine(ours, centred(values[own.argmax(axis=1)], labels)) for _, own in votes]
    return max(float(softmax([2 * merit for merit, _ in votes]) @ cosines), 0)


def doubt_in(chosen: Ints, votes: list[Vote]) -> Floats:
    """The chance of each `chosen` value being wrong, by the best readings together.

    One alone is sure of its worst mistakes, such as taking a whole cluster for a minority.
    """
    says = softmax([4 * merit for merit, _ in votes])
    together = reduce(np.add, (say * own for say, (_, own) in zip(says, votes, strict=True)))
    return np.sum(together, axis=1, where=np.arange(together.shape[1]) != chosen[:, None])
