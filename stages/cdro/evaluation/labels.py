"""How right the inferred groups are, on the images whose true values are known."""

from collections.abc import Mapping

import numpy as np

from cdro.arrays import Flags
from cdro.data.attributes import UNKNOWN, Attribute, Truth
from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.settings.schema import Record


class LabelQuality(Record):
    precision: float | None = None  # a mean over validation groups, as is recall
    recall: float | None = None
    minority_precision: float | None = None  # in train, as is minority recall
    minority_recall: float | None = None


def grade_labels(index: Index, inferred: Mapping[str, Attribute], truth: Truth) -> LabelQuality:
    """Grade the attributes that the truth has too, matching them and their values by name."""
    guessed, known = {}, {}
    for name, guess in inferred.items():
        true = truth.find(name)
        if true and (true.recoded(guess.values) != UNKNOWN).any():
            # A true value that no concept shows is still a group, and one that is always missed.
            named = {value.casefold() for value in guess.values}
            values = guess.values + [v for v in true.values if v.casefold() not in named]
            guessed[name] = Attribute(values, guess.codes)
            known[name] = Attribute(values, true.recoded(values))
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
        rows = train[_is_minority(index, groups)[train]]
        return float(right[rows].mean()) if len(rows) else None

    return LabelQuality(
        precision=over_groups(ours),
        recall=over_groups(theirs),
        minority_precision=in_minority(ours),
        minority_recall=in_minority(theirs),
    )


def _is_minority(index: Index, groups: Groups) -> Flags:
    """Whether each image lies outside its class's largest training group."""
    by_class = groups.sizes(index.rows("train")).reshape(len(index.classes), -1)
    largest = by_class.argmax(axis=1) + np.arange(len(by_class)) * by_class.shape[1]
    outside: Flags = groups.ids != largest[index.labels]
    return outside
