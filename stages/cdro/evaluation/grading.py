"""Grading by group: a model's accuracy, and the inferred groups against true values."""

import numpy as np

from cdro.core.arrays import Array, Flags, Ints
from cdro.data.index import UNKNOWN, Attribute, Attributes, Index, Truth
from cdro.groups.groups import Groups
from cdro.storage.records import Record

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
    rates = (shares * sizes + 0.5)[present] / (sizes[present] + 1)
    redrawn = rng.binomial(sizes[present], rates, (RESAMPLES, present.sum()))
    low, high = np.quantile((redrawn / sizes[present]).min(axis=1), [0.025, 0.975])
    worst = shares[present].min()
    return Accuracy(
        worst_group=worst,
        worst_group_interval=(min(low, worst), max(high, worst)),
        average=correct.mean(),
        weighted_average=float(np.average(shares[present], weights=train_sizes[present] + 1e-9)),
        by_group=[share if size else None for share, size in zip(shares, sizes, strict=True)],
    )


class LabelQuality(Record):
    precision: float | None = None  # a mean over validation groups, as is recall
    recall: float | None = None
    minority_precision: float | None = None  # in train, as is minority recall
    minority_recall: float | None = None


def true_values(inferred: Attributes, truth: Truth) -> Attributes:
    """The truth about each inferred attribute that has one, with the values in the same order.

    Values pair up by name. Those left over, such as 0 and 1, pair up as they best agree.
    A true value that no concept shows comes last: it is still a group, and always missed.
    """
    matched = {}
    for name, true in truth.about(inferred).items():
        true = _renamed(true, guess := inferred[name])
        named = {value.casefold() for value in guess.values}
        values = guess.values + [v for v in true.values if v.casefold() not in named]
        matched[name] = Attribute(values, true.recoded(values))
    return matched


def _renamed(true: Attribute, guess: Attribute) -> Attribute:
    """`true`, with each value that no concept names taking a concept's name that no value has."""

    def unmatched(own: Attribute, other: Attribute) -> list[int]:
        names = {value.casefold() for value in other.values}
        return [code for code, value in enumerate(own.values) if value.casefold() not in names]

    theirs, ours, values = unmatched(true, guess), unmatched(guess, true), list(true.values)
    if theirs and ours:
        from scipy.optimize import linear_sum_assignment

        agreement = [[np.sum(guess.codes[true.codes == t] == o) for o in ours] for t in theirs]
        for row, column in zip(*linear_sum_assignment(agreement, maximize=True), strict=True):
            values[theirs[row]] = guess.values[ours[column]]
    return Attribute(values, true.codes)


def grade_labels(index: Index, inferred: Attributes, truth: Truth) -> LabelQuality:
    guessed, known = {}, {}
    for name, true in true_values(inferred, truth).items():
        guessed[name], known[name] = Attribute(true.values, inferred[name].codes), true
    if not known:
        return LabelQuality()
    ours, theirs = Groups.of(index, guessed), Groups.of(index, known)
    train, val = (rows[theirs.ids[rows] != UNKNOWN] for rows in map(index.rows, ("train", "val")))
    right = ours.ids == theirs.ids
    present = theirs.sizes(val) > 0

    def over_groups(groups: Groups) -> float | None:
        shares = np.nan_to_num(groups.shares(val, right[val]))
        return float(shares[present].mean()) if len(val) else None

    def in_minority(groups: Groups) -> float | None:
        rows = train[groups.minority(index)[train]]
        return float(right[rows].mean()) if len(rows) else None

    figures = over_groups(ours), over_groups(theirs), in_minority(ours), in_minority(theirs)
    return LabelQuality(**dict(zip(LabelQuality.model_fields, figures, strict=True)))
