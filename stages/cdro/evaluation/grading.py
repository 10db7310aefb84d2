"""Grading by group: a model's accuracy, and the inferred groups against true values."""

import numpy as np

from cdro.core.arrays import Flags, Floats, Ints
from cdro.data.index import UNKNOWN, Attribute, Attributes, Index, Truth
from cdro.evaluation.graded_groups import GradedGroups
from cdro.evaluation.verdicts import FEWEST
from cdro.groups.groups import Groups
from cdro.storage.records import Record


class Accuracy(Record):
    worst_group: float | None = None  # as measured, with each class's smallest groups pooled
    worst_group_low: float | None = None  # a 90% range for the worst true group, on new images
    worst_group_high: float | None = None
    average: float  # over images
    weighted_average: float  # over groups, each weighted by its share of the training images
    by_group: list[float | None]


def grade(correct: Flags, drawn: Floats, graded: GradedGroups) -> Accuracy:
    """`correct` has an entry for each graded image, and `drawn` is as `Sample.accuracies` gives."""
    rows, classes, groups = graded.index.graded, len(graded.index.classes), graded.groups
    sizes, shares, worst = groups.sizes(rows), groups.shares(rows, correct), {}
    if graded.attributes:
        # A group that is too small to grade may be bad, but even of many such none is sure to be.
        low = np.quantile(drawn.min(axis=(1, 2)), 0.05)
        high = np.quantile(_worst_known(drawn, sizes.reshape(classes, -1)), 0.95)
        pooled = groups.pooled(classes, rows, FEWEST)
        large = pooled.sizes(rows) >= FEWEST
        # Where no class has two groups to grade, the figure would be the worst class's.
        if large.reshape(classes, -1).sum(axis=1).max() > 1:
            worst["worst_group"] = measured = pooled.shares(rows, correct)[large].min()
            low, high = min(low, measured), max(high, measured)
        worst |= {"worst_group_low": low, "worst_group_high": high}
    weights = graded.train_sizes[sizes > 0] + 1e-9
    return Accuracy(
        **worst,
        average=correct.mean(),
        weighted_average=float(np.average(shares[sizes > 0], weights=weights)),
        by_group=[share if size else None for share, size in zip(shares, sizes, strict=True)],
    )


def _worst_known(drawn: Floats, sizes: Ints) -> Floats:
    """In each draw, the worst of the groups that have enough images.

    The rest count together: within their class, and over all classes.
    """
    small = sizes * (sizes < FEWEST)
    sums, counts = (drawn * small).sum(axis=2), np.append(small.sum(axis=1), small.sum())
    together = np.c_[sums, sums.sum(axis=1)] / counts.clip(1)
    alone = drawn.min(axis=(1, 2), where=sizes >= FEWEST, initial=1)
    return np.minimum(alone, together.min(axis=1, where=counts >= FEWEST, initial=1))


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
    parts = index.training, index.parts[-1] if index.graded_on_val else index.validation
    train, val = (rows[theirs.ids[rows] != UNKNOWN] for rows in parts)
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
