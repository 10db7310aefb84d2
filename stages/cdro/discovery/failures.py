"""How a model does on each image, and the images that stand for its failures and for the rest."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from cdro.core.arrays import Flags, Floats, Ints
from cdro.data.index import Index
from cdro.encoders.features import Features
from cdro.encoders.settings import ComputeSettings
from cdro.training.heads import held_out, reader
from cdro.training.settings import Training
from cdro.training.task import Task
from cdro.training.train import train_erm

DRAWS = 2000
HARD = 0.05  # the share of a class that counts as hard, unless more of it is misclassified
FEWEST, MOST = 12, 60  # hard images of a class that are looked at
TYPICAL = 0.5  # of another class's median margin, from which an image's label is in doubt
SURE = 3  # and it must be this many logits, or some twenty to one
CLASSES = 20  # that are examined: those with the highest error rates


@dataclass(frozen=True)
class Outcomes:
    """One entry for each of `rows`."""

    rows: Ints
    labels: Ints
    predicted: Ints  # by the model in question
    logits: Floats  # of a plain model that did not learn from the image

    @property
    def right(self) -> Flags:
        return self.predicted == self.labels

    @property
    def rivals(self) -> Ints:
        """The likeliest class other than the image's own."""
        own = np.arange(self.logits.shape[1]) == self.labels[:, None]
        return np.where(own, -np.inf, self.logits).argmax(axis=1)

    @property
    def margins(self) -> Floats:
        every = np.arange(len(self.rows))
        return self.logits[every, self.labels] - self.logits[every, self.rivals]

    def __getitem__(self, places: Flags | Ints) -> Self:
        return type(self)(*(array[places] for array in vars(self).values()))

    def likely_mislabelled(self) -> Self:
        """Those that are nearly as much like another class as its typical image is."""
        margins, rivals = self.margins, self.rivals
        typical = np.full(self.logits.shape[1], np.inf)
        for label in np.unique(self.labels):
            typical[label] = np.median(margins[self.labels == label])
        places = np.flatnonzero(
            (typical[rivals] > 0) & (-margins > np.maximum(TYPICAL * typical[rivals], SURE))
        )
        return self[places[np.argsort(margins[places], kind="stable")]]


def cross_fit(
    index: Index, rows: Ints, features: Features, compute: ComputeSettings, erm: Training
) -> Outcomes:
    """The outcomes of plain heads, which learn from `rows` alone."""
    folds = index.random_folds(rows, erm.seed)
    task = Task(replace(index, folds=folds), None, features, compute)
    heads = train_erm(task, erm).heads
    logits = held_out(heads, reader(features), rows, folds, np.float32)
    return Outcomes(rows, index.labels[rows], logits.argmax(axis=1), logits)


@dataclass(frozen=True)
class Sample:
    """The images that are embedded. Each stands for `weights` images of its class and kind."""

    outcomes: Outcomes
    hard: Flags
    weights: Floats

    def accuracy(self, own: Flags, side: Flags) -> Floats:
        """Draws of it, on all the images that `own` stands for and that lie on that `side`."""
        rng, counts = np.random.default_rng(0), np.zeros((2, DRAWS))
        for right, hard in product((0, 1), repeat=2):
            members = own & (self.outcomes.right == right) & (self.hard == hard)
            seen, unseen = (members & side).sum(), self.weights[members].sum() - members.sum()
            share = rng.beta(seen + 0.5, (members & ~side).sum() + 0.5, DRAWS)
            counts[right] += seen + share * max(unseen, 0)
        return rng.beta(counts[1] + 0.5, counts[0] + 0.5)


def sample_of(outcomes: Outcomes, shuffled: Ints, size: int) -> Sample:
    """About `size` ordinary images in all, and each examined class's hard ones, in `shuffled` order."""
    labels, right, margins = outcomes.labels, outcomes.right, outcomes.margins
    sizes = np.bincount(labels[shuffled], minlength=labels.max() + 1)
    errors = np.bincount(labels, ~right) / (sizes + FEWEST)
    classes = [c for c in np.argsort(-errors, kind="stable") if sizes[c] >= 3 * FEWEST][:CLASSES]
    hard, weights = np.zeros(len(labels), bool), np.zeros(len(labels))
    for label in classes:
        own = shuffled[labels[shuffled] == label]
        count = min(max(round(HARD * len(own)), FEWEST, np.sum(~right[own])), len(own) * 2 // 3)
        hard[own[np.lexsort([margins[own], right[own]])[:count]]] = True
        share = max(size // len(classes), 2 * FEWEST)
        for kind, most in ((own[hard[own]], min(share, MOST)), (own[~hard[own]], share)):
            weights[kind[:most]] = len(kind) / max(len(kind[:most]), 1)
    taken = weights > 0
    return Sample(outcomes[taken], hard[taken], weights[taken])
