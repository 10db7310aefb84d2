"""Grading both models on the test images, and the dozen numbers that DVC compares."""

from typing import Any, Literal

import numpy as np

from cdro.core.arrays import Array, Ints, NamedArrays
from cdro.core.errors import some
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN
from cdro.evaluation.grading import Accuracy, LabelQuality, grade, grade_labels
from cdro.evaluation.reliance import Diagnoses, Diagnosis
from cdro.groups.assignment import Assignment
from cdro.groups.groups import Groups
from cdro.storage.records import Record
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining

TINY_TEST_GROUP = 30  # below this, an accuracy is uncertain by more than ten points


class Evaluation(Record):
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
            return {n: None if (v := getattr(record, n)) is None else round(v, 4) for n in names}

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
    data: Dataset,
    assignment: Assignment,
    diagnoses: Diagnoses,
    probabilities: NamedArrays,
    settings: RobustTraining,
    concepts: str,
) -> Evaluation:
    """`probabilities` has those that the `erm` and `robust` models gave the test images."""
    predictions = {name: found.argmax(axis=1) for name, found in probabilities.items()}
    index, truth = data.index, data.truth
    train, test = index.rows("train"), index.rows("test")
    true = truth.for_grading(assignment.inferred, test)
    groups = Groups.of(index, true or assignment.attributes)
    guessed = Groups.of(index, assignment.attributes)
    train_sizes: Array = groups.sizes(train)
    if (groups.ids[train] == UNKNOWN).any():
        # The inferred groups' shares stand in, each spread as its test images are over true groups.
        typical = guessed.sizes(train) / guessed.sizes(test).clip(1)
        train_sizes = np.bincount(groups.ids[test], typical[guessed.ids[test]], len(groups.names))
    right = {name: predicted == index.labels[test] for name, predicted in predictions.items()}
    accuracy = {name: grade(flags, test, groups, train_sizes) for name, flags in right.items()}

    notes = list(index.notes)
    if not true:
        notes.append("The test images lack true values, so they are graded by inferred groups.")
    if not truth.shortcuts and truth.attributes and not any(map(truth.find, assignment.inferred)):
        wanted, found = some(list(assignment.inferred)), some(list(truth.attributes))
        notes.append(f"To grade by true values, name their column {wanted}, not {found}.")
    method = METHODS[settings.method]
    trained_on = f"{method.split}, {method.groups} groups"
    selected_by = f"the worst {'true' if method.groups == 'true' else 'inferred'} group of val"
    if settings.select == "last":
        selected_by = "nothing: the last step is kept"
    if not assignment.shown and method.groups == "inferred":
        notes.append("With no concept to make groups from, the result is the ERM model itself.")
        trained_on, selected_by = "train, no groups", "ERM's own rule"
    sizes = groups.sizes(test)
    if tiny := _named(groups, sizes, below=TINY_TEST_GROUP):
        notes.append(f"Test groups too small to grade reliably: {tiny}.")
    if tiny := _named(guessed, guessed.sizes(train), below=2):
        notes.append(f"Inferred training groups that are empty or have one image: {tiny}.")
    for name, predicted in predictions.items():
        if np.ptp(predicted) == 0:
            model, section = ("ERM", "erm") if name == "erm" else ("robust", "dro")
            always = index.classes[predicted[0]]
            cause = f"The {model} model collapsed: it calls every image {always}."
            notes.append(f"{cause} Check lr, weight_decay and steps under `{section}`.")
    return Evaluation(
        method=method.title,
        trained_on=trained_on,
        selected_by=selected_by,
        concepts=concepts,
        groups="true" if true else "inferred",
        group_names=groups.names,
        test_sizes=sizes.tolist(),
        labels=grade_labels(index, assignment.attributes, truth),
        attributes=diagnoses,
        notes=notes,
        **accuracy,
    )


def _named(groups: Groups, sizes: Ints, below: int) -> str:
    return some([f"{groups.names[g]} ({sizes[g]})" for g in np.flatnonzero(sizes < below)])
