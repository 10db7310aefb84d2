"""A model's accuracy on test images, by group."""

import numpy as np

from cdro.arrays import Array, Flags, Ints
from cdro.groups.groups import Groups
from cdro.settings.schema import Record

RESAMPLES = 2000


class Accuracy(Record):
    worst_group: float
    worst_group_interval: tuple[float, float]  # 95%, by bootstrap
    average: float  # over images
    weighted_average: float  # over groups, each weighted by its share of the training images
    by_group: list[float | None]


def grade(correct: Flags, rows: Ints, groups: Groups, train_sizes: Array) -> Accuracy:
    """`correct` has an entry for each of `rows`."""
    sizes, shares = groups.sizes(rows), groups.shares(rows, correct)
    present = sizes > 0
    # Resampling a group's images comes to drawing its count of right answers from a binomial. Half an
    # image is added to each side, or a tiny group with no mistakes would seem certain.
    rng = np.random.default_rng(0)
    odds = (shares * sizes + 0.5)[present] / (sizes[present] + 1)
    redrawn = rng.binomial(sizes[present], odds, (RESAMPLES, present.sum()))
    low, high = np.quantile((redrawn / sizes[present]).min(axis=1), [0.025, 0.975])
    worst = shares[present].min()
    return Accuracy(
        worst_group=worst,
        worst_group_interval=(min(low, worst), max(high, worst)),
        average=correct.mean(),
        weighted_average=float(np.average(shares[present], weights=train_sizes[present] + 1e-9)),
        by_group=[share if size else None for share, size in zip(shares, sizes, strict=True)],
    )
