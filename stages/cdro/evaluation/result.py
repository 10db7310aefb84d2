"""Everything that a run found, and the dozen numbers that DVC compares."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from cdro.arrays import Ints
from cdro.data.attributes import UNKNOWN, Truth
from cdro.data.index import Index
from cdro.errors import some
from cdro.evaluation.accuracy import Accuracy, grade
from cdro.evaluation.labels import LabelQuality, grade_labels
from cdro.evaluation.reliance import Diagnosis
from cdro.groups.groups import Groups
from cdro.groups.inferred import Inferred
from cdro.settings.schema import Record

TINY_TEST_GROUP = 30  # below this, an accuracy is uncertain by more than ten points


class Result(Record):
    groups: Literal["true", "inferred"]  # which ones the test images are graded by
    group_names: list[str]
    test_sizes: list[int]
    erm: Accuracy
    robust: Accuracy
    labels: LabelQuality
    attributes: dict[str, Diagnosis]
    notes: list[str]

    def metrics(self) -> dict[str, Any]:
        def pick(record: Record, *names: str) -> dict[str, float | None]:
            values = {name: getattr(record, name) for name in names}
            return {name: None if v is None else round(v, 4) for name, v in values.items()}

        absent = [name for name, found in self.attributes.items() if not found.finding.shown]
        accuracies = ("worst_group", "average", "weighted_average")
        return pick(self.robust, *accuracies) | {
            "groups": self.groups,
            "concepts": f"not shown by the data: {', '.join(absent)}" if absent else "shown",
            "erm": pick(self.erm, *accuracies),
            "labels": pick(self.labels, "precision", "recall", "minority_precision"),
        }


def evaluate(
    index: Index,
    truth: Truth,
    inferred: Inferred,
    diagnoses: dict[str, Diagnosis],
    predictions: Mapping[str, Ints],
) -> Result:
    """`predictions` has the classes that the `erm` and `robust` models gave the test images."""
    train, test = index.rows("train"), index.rows("test")
    true = truth.for_grading(inferred.readings, test)
    groups = Groups.of(index, true or inferred.attributes)
    guessed = Groups.of(index, inferred.attributes)
    train_sizes = groups.sizes(train)
    if (groups.ids[train] == UNKNOWN).all():
        train_sizes = groups.sizes(test)
    accuracy = {
        name: grade(predicted == index.labels[test], test, groups, train_sizes)
        for name, predicted in predictions.items()
    }

    notes = list(index.notes)
    if not true:
        notes.append("The test images lack true values, so they are graded by inferred groups.")
    if not inferred.shown:
        notes.append("With no concept to make groups from, the result is the ERM model itself.")
    sizes = groups.sizes(test)
    if tiny := _named(groups, sizes, below=TINY_TEST_GROUP):
        notes.append(f"Test groups too small to grade reliably: {tiny}.")
    if tiny := _named(guessed, guessed.sizes(train), below=2):
        notes.append(f"Inferred training groups that are empty or have one image: {tiny}.")
    for name, predicted in predictions.items():
        if np.ptp(predicted) == 0:
            model, section = ("ERM", "erm") if name == "erm" else ("robust", "dro")
            notes.append(
                f"The {model} model collapsed: it calls every image {index.classes[predicted[0]]}. "
                f"Check {section}.lr, {section}.weight_decay and {section}.epochs."
            )
    return Result(
        groups="true" if true else "inferred",
        group_names=groups.names,
        test_sizes=sizes.tolist(),
        labels=grade_labels(index, inferred.attributes, truth),
        attributes=diagnoses,
        notes=notes,
        **accuracy,
    )


def _named(groups: Groups, sizes: Ints, below: int) -> str:
    return some(
        [f"{groups.names[group]} ({sizes[group]})" for group in np.flatnonzero(sizes < below)]
    )
