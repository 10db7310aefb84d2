"""Everything that a run found, and the dozen numbers that DVC compares."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from cdro.arrays import Array, Ints
from cdro.data.attributes import UNKNOWN, Truth
from cdro.data.index import Index
from cdro.errors import some
from cdro.evaluation.accuracy import Accuracy, grade
from cdro.evaluation.labels import LabelQuality, grade_labels
from cdro.evaluation.provenance import METHODS
from cdro.evaluation.reliance import Diagnosis
from cdro.groups.groups import Groups
from cdro.groups.inferred import Inferred
from cdro.settings.schema import Record, RobustTraining

TINY_TEST_GROUP = 30  # below this, an accuracy is uncertain by more than ten points


class Result(Record):
    method: str  # its title
    trained_on: str
    selected_by: str
    concepts: str  # where they came from
    groups: Literal["true", "inferred"]  # which ones the test images are graded by
    group_names: list[str]
    test_sizes: list[int]
    erm: Accuracy
    robust: Accuracy
    labels: LabelQuality
    attributes: dict[str, Diagnosis]
    notes: list[str]

    def group_rows(self) -> list[tuple[Any, ...]]:
        """Each group's name and test size, and the ERM and robust models' accuracies on it."""
        columns = self.group_names, self.test_sizes, self.erm.by_group, self.robust.by_group
        return list(zip(*columns, strict=True))

    def metrics(self) -> dict[str, Any]:
        def pick(record: Record, *names: str) -> dict[str, float | None]:
            values = {name: getattr(record, name) for name in names}
            return {name: None if v is None else round(v, 4) for name, v in values.items()}

        absent = [name for name, found in self.attributes.items() if not found.finding.shown]
        accuracies = ("worst_group", "average", "weighted_average")
        return pick(self.robust, *accuracies) | {
            "groups": self.groups,
            "trained_on": self.trained_on,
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
    settings: RobustTraining,
    concepts: str,
) -> Result:
    """`predictions` has the classes that the `erm` and `robust` models gave the test images."""
    train, test = index.rows("train"), index.rows("test")
    true = truth.for_grading(inferred.readings, test)
    groups = Groups.of(index, true or inferred.attributes)
    guessed = Groups.of(index, inferred.attributes)
    train_sizes: Array = groups.sizes(train)
    if (groups.ids[train] == UNKNOWN).any():
        # The inferred groups' shares stand in, each spread as its test images are over true groups.
        typical = guessed.sizes(train) / guessed.sizes(test).clip(1)
        train_sizes = np.bincount(groups.ids[test], typical[guessed.ids[test]], len(groups.names))
    accuracy = {
        name: grade(predicted == index.labels[test], test, groups, train_sizes)
        for name, predicted in predictions.items()
    }

    notes = list(index.notes)
    if not true:
        notes.append("The test images lack true values, so they are graded by inferred groups.")
    if not truth.shortcuts and truth.attributes and not any(map(truth.find, inferred.readings)):
        notes.append(
            f"To grade by true values, name their column {some(list(inferred.readings))}. "
            f"The table has: {some(list(truth.attributes))}."
        )
    method = METHODS[settings.method]
    if settings.select == "last":
        method = method._replace(selected_by="nothing: the last step is kept")
    if not inferred.shown and settings.needs_inferred_groups:
        notes.append("With no concept to make groups from, the result is the ERM model itself.")
        method = method._replace(trained_on="train, no groups", selected_by="ERM's own rule")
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
                f"Check {section}.lr, {section}.weight_decay, and the steps or epochs."
            )
    return Result(
        method=method.title,
        trained_on=method.trained_on,
        selected_by=method.selected_by,
        concepts=concepts,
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
