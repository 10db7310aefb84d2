"""First guesses at each image's value, from the CAVs of concept images alone."""

import numpy as np

from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, sums_by
from cdro.groups.cavs import Cavs, Space, say_for

CAUTION = 4  # deviations of the votes within a class


def first_guesses(space: Space, cavs: Cavs) -> list[Ints]:
    """With the data's mean moved onto the concept images' and without.

    In a skewed class, most of the minority that those give is their own error. So a third guess
    leaves the class's commonest value only for strong evidence.
    """
    votes, labels = _votes(space, cavs), space.labels
    moved, in_place = (votes - space.gap @ cavs.weights).argmax(axis=1), votes.argmax(axis=1)
    values, evidence = np.eye(votes.shape[1]), centred(votes, labels)
    usual = values[sums_by(values[moved], labels).argmax(axis=1)][labels]
    cautious = (evidence + CAUTION * _spread(votes, labels) * usual).argmax(axis=1)
    return [moved, in_place, cautious]


def joint_guess(spaces: dict[str, Space], cavs: dict[str, Cavs]) -> tuple[Ints, float]:
    """By the votes of all depths, with the accuracy of those on held-out concept images."""
    images, concepts = [], []
    for depth, space in spaces.items():
        votes = _votes(space, cavs[depth])
        say = say_for(cavs[depth].accuracy, votes.shape[1]) / (_spread(votes, space.labels) + 1e-12)
        images.append(say * votes)
        concepts.append(say * cavs[depth].held_out)
    right = np.sum(concepts, axis=0).argmax(axis=1) == space.codes
    return np.sum(images, axis=0).argmax(axis=1), float(right.mean())


def _votes(space: Space, cavs: Cavs) -> Floats:
    return space.project(cavs.weights) + space.gap @ cavs.weights + cavs.bias


def _spread(votes: Floats, labels: Ints) -> float:
    """Of the differences between an image's votes, within its class."""
    return float(centred(votes - votes.mean(axis=1, keepdims=True), labels).std())
