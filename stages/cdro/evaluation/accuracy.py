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
    # Resampling a group's images comes to drawing its count of right answers from a binomial.
    rng = np.random.default_rng(0)
    redrawn = rng.binomial(sizes[present], shares[present], (RESAMPLES, present.sum()))
    low, high = np.quantile((redrawn / sizes[present]).min(axis=1), [0.025, 0.975])
    return Accuracy(
        worst_group=shares[present].min(),
        worst_group_interval=(low, high),
        average=correct.mean(),
        weighted_average=float(np.average(shares[present], weights=train_sizes[present] + 1e-9)),
        by_group=[share if size else None for share, size in zip(shares, sizes, strict=True)],
    )
