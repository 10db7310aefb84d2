"""What a model's accuracy on each true group may be, on new images, as draws from a posterior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit, softmax

from cdro.core.arrays import Array, Flags, Floats, Ints
from cdro.data.index import UNKNOWN, Index
from cdro.groups.groups import Groups

DRAWS, NUMBERS = 4000, 1_000_000  # fewer draws are made where there are very many groups
SKEWED = 2  # times the size of the next, from which a class's largest group is its usual one
RARE = 4  # times as small as that largest, from which a group is rare
# The prior on how alike groups are: their mean accuracy, and how many images' worth that counts for.
MEANS, STRENGTHS = expit(np.linspace(-4.5, 5.5, 31)), 2.0 ** np.arange(1, 8)
# These four were chosen on the development sources of benchmarks/verdicts.py.
SCATTER = 0.8  # of the log of an inferred group's gap to its class, at full doubt
HANDFUL = 10  # each so many counterexamples make it e times less likely that all are false
FALSE = 0.05  # the share of a class that is taken for counterexamples by mistake, at full doubt
SLACK = 0.04  # the deviation of what else cross-fitting and inferred groups get wrong
EXCUSED = 3  # errors for each on a suspect image, at most. Wrong labels give two, give or take


@dataclass(frozen=True)
class Sample:
    """The graded images. Arrays of groups are (classes, values)."""

    ids: Ints  # each image's group, or UNKNOWN
    weights: Floats  # the images of one unit in one group count as one
    suspect: Flags  # about half of the images whose class label is wrong, and few others
    usual: Flags  # the groups that dominate their class in training
    doubt: float  # 1 less the trust in the groups
    slack: float
    even: bool = False  # whether no class has a rare group in training
    trained: Floats | float = 0  # the groups' units there

    @classmethod
    def of(cls, index: Index, groups: Groups, sizes: Array, suspect: Flags, doubt: float) -> Self:
        """`sizes` are the groups' in training."""
        rows, train = index.graded, index.training[groups.ids[index.training] != UNKNOWN]
        trained = np.bincount(groups.ids[train], _weights(index, groups, train), sizes.size)
        slack = SLACK * bool(doubt or index.cross_fitted)
        second = np.sort(np.pad(sizes, [(0, 0), (1, 0)]))[:, [-2]]
        return cls(
            groups.ids[rows],
            _weights(index, groups, rows),
            suspect[rows],
            sizes > SKEWED * second,
            doubt,
            slack,
            bool(np.all(sizes.max(axis=1) <= RARE * sizes.min(axis=1))),
            trained.reshape(sizes.shape).astype(float),
        )

    def count(self, flags: Flags | bool = True) -> Floats:
        known = self.ids != UNKNOWN
        counts = np.bincount(self.ids[known], (self.weights * flags)[known], self.usual.size)
        return counts.astype(float).reshape(self.usual.shape)

    def accuracies(self, correct: Flags) -> Floats:
        """(draws, classes, values). The draws for two models share their doubts about the groups."""
        rng, right, wrong = np.random.default_rng(0), self.count(correct), self.count(~correct)
        draws = int(np.clip(NUMBERS // right.size, 200, DRAWS))
        # Some errors may be the labels': anything from none to more than suspect images suggest.
        excused = self.count(self.suspect & ~correct) * rng.uniform(0, EXCUSED, (draws, 1, 1))
        stretch = rng.normal(0, SCATTER * self.doubt, (draws, *right.shape))
        wrong = (wrong - excused).clip(0)
        found = np.empty(stretch.shape)
        for kind in (self.usual, ~self.usual):
            found[:, kind] = _pooled(right[kind], wrong[:, kind], rng.spawn(1)[0])
        # Inferred groups have strangers and miss members, which shrinks or stretches their gaps.
        sizes = self.count() + 1e-9
        whole = (found * sizes).sum(axis=2, keepdims=True) / sizes.sum(axis=1, keepdims=True)
        found = whole + (found - whole) * np.exp(stretch)
        # A handful of counterexamples may all be mistakes, and then nothing is known of the real ones.
        # One inference made them all, so classes share that fate. Else one of many would surely fail.
        real = ~self.usual - FALSE * self.doubt
        beyond_chance = np.max([(own * real).sum(axis=1) for own in (sizes, self.trained)], axis=0)
        few = np.exp(-beyond_chance.clip(0) / HANDFUL)[:, None]
        unseen = (rng.random((draws, 1, 1)) < self.doubt * few) & ~self.usual
        found = np.where(unseen, whole * rng.random(whole.shape), found)
        return (found + rng.normal(0, self.slack, (draws, 1, 1))).clip(0, 1)


def _weights(index: Index, groups: Groups, rows: Ints) -> Floats:
    units = rows if index.units is None else index.units[rows]
    keys = units.astype(np.int64) * (len(groups.names) + 1) + groups.ids[rows]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return 1 / counts[cells]


def _pooled(right: Floats, wrong: Floats, rng: Generator) -> Floats:
    """Beta-binomial groups that share a prior, which is learned from them. `wrong` is by draw."""
    means, strengths = (grid.ravel()[:, None] for grid in np.meshgrid(MEANS, STRENGTHS))
    good, bad = means * strengths, (1 - means) * strengths
    evidence = (betaln(good + right, bad + wrong.mean(axis=0)) - betaln(good, bad)).sum(axis=1)
    chosen = rng.choice(
        len(means), len(wrong), p=softmax(evidence + np.log(means * (1 - means)).ravel() / 2)
    )
    # Others say little about a group that has next to no images of its own.
    strength = np.minimum(strengths[chosen], 4 * (1 + right + wrong))
    return rng.beta(means[chosen] * strength + right, (1 - means[chosen]) * strength + wrong)
