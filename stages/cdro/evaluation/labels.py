"""How right the inferred groups are, on the images whose true values are known."""

from collections.abc import Mapping

import numpy as np

from cdro.data.attributes import UNKNOWN, UNNAMED, Attribute, Truth
from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.settings.schema import Record


class LabelQuality(Record):
    precision: float | None = None  # a mean over validation groups, as is recall
    recall: float | None = None
    minority_precision: float | None = None  # in train, as is minority recall
    minority_recall: float | None = None


def true_values(inferred: Mapping[str, Attribute], truth: Truth) -> dict[str, Attribute]:
    """The truth about each inferred attribute that has one, with the values in the same order.

    Values pair up by name. Those left over, such as 0 and 1, pair up as they best agree.
    A true value that no concept shows comes last: it is still a group, and always missed.
    """
    matched = {}
    for name, guess in inferred.items():
        true = truth.find(name) or (truth.find(UNNAMED) if len(inferred) == 1 else None)
        if true is None:
            continue
        true = _renamed(true, guess)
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


def grade_labels(index: Index, inferred: Mapping[str, Attribute], truth: Truth) -> LabelQuality:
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

    return LabelQuality(
        precision=over_groups(ours),
        recall=over_groups(theirs),
        minority_precision=in_minority(ours),
        minority_recall=in_minority(theirs),
    )
