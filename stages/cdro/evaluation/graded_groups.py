"""The groups that models are graded by: true ones where the graded images have them."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from cdro.core.arrays import Array, Flags
from cdro.core.errors import some
from cdro.core.text import counted
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.evaluation.ranges import Sample
from cdro.groups.assignment import Assignment
from cdro.groups.groups import Groups

ENOUGH_KNOWN = 60  # true values in each graded class, or else half of the class, to grade by them
NEARLY_ALL = 0.95  # of train, whose known values then give the groups' shares
MOST_TRUST = 0.95  # inferred groups are never sure
UNSCORED = 0.5  # the trust in those of the published rule, which has no score


@dataclass(frozen=True)
class GradedGroups:
    index: Index
    attributes: Attributes
    groups: Groups
    train_sizes: Array
    trust: dict[str, float]  # in the attributes whose values are inferred
    suspect: Flags
    notes: list[str]

    @classmethod
    def of(cls, data: Dataset, assignment: Assignment) -> Self:
        index, (true, notes) = data.index, _true_values(data, assignment)
        benchmark = true and true.keys() <= set(data.truth.shortcuts)
        mixed = {n: a for n, a in assignment.attributes.items() if n not in true and not benchmark}
        if true and mixed:
            notes.append(
                f"Groups have true values of {some([*true])}, and inferred ones of {some([*mixed])}."
            )
        if count := assignment.mislabelled.sum():
            notes.append(
                f"{counted(count, 'label is', 'labels are')} probably wrong. Such images look just "
                "like another class, and are in no group. groups/mislabelled.csv lists them. "
                "If they are right, set labels.vouched=true."
            )
        if count := assignment.to_check.sum():
            notes.append(
                f"{counted(count, 'image')} may break the pattern only by a wrong label. "
                "Check those that groups/mislabelled.csv calls doubtful."
            )
        attributes = {
            name: own.without(assignment.mislabelled) for name, own in (true | mixed).items()
        }
        groups, scores = (
            Groups.of(index, attributes),
            {n: assignment.inferred[n].detection.chosen for n in mixed},
        )
        trust = {
            n: min(score.trust, MOST_TRUST) if score else UNSCORED for n, score in scores.items()
        }
        sizes: Array = groups.sizes(index.training)
        if sizes.sum() < NEARLY_ALL * len(index.training):
            # The inferred groups' shares stand in, each spread as its graded images are over true ones.
            guessed = Groups.of(index, assignment.attributes)
            known = index.graded[groups.ids[index.graded] != UNKNOWN]
            typical = guessed.sizes(index.training) / guessed.sizes(known).clip(1)
            sizes = np.bincount(groups.ids[known], typical[guessed.ids[known]], len(groups.names))
        return cls(index, attributes, groups, sizes, trust, assignment.suspect, notes)

    def sample(self, only: str | None = None) -> Sample:
        """By all the attributes, or by one of them."""
        names = [only] if only else [*self.attributes]
        own = self.attributes.values()
        sizes = self.train_sizes.reshape(len(self.index.classes), *(len(a.values) for a in own))
        others = tuple(axis + 1 for axis, name in enumerate(self.attributes) if name not in names)
        groups = Groups.of(self.index, {name: self.attributes[name] for name in names})
        doubt = 1 - prod(self.trust.get(name, 1) for name in names)
        return Sample.of(
            self.index, groups, sizes.sum(others).reshape(len(sizes), -1), self.suspect, doubt
        )


def _true_values(data: Dataset, assignment: Assignment) -> tuple[Attributes, list[str]]:
    """Those that can grade, and notes on them."""
    rows, truth, true = data.index.graded, data.truth, {}
    labels, known = data.index.labels[rows], np.ones(len(rows), bool)
    for name, attribute in truth.defining(assignment.inferred).items():
        has, sizes = attribute.codes[rows] != UNKNOWN, np.bincount(labels)
        if (np.bincount(labels, has) >= np.minimum(sizes / 2, ENOUGH_KNOWN)).all():
            true[name], known = attribute, known & has
    if true and known.any():
        lacking = counted((~known).sum(), "graded image lacks", "graded images lack")
        note = f"{lacking} a true value. Such images count only in the average."
        return true, [note] * (not known.all())
    notes = ["The images lack true values, so they are graded by inferred groups."] * bool(
        assignment.shown
    )
    if not truth.shortcuts and truth.attributes and not truth.about(assignment.inferred):
        wanted, found = some(list(assignment.inferred)), some(list(truth.attributes))
        notes.append(f"To grade by true values, name their column {wanted}, not {found}.")
    return {}, notes
