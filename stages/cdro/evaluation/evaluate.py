"""Grading both models on the test images, and the dozen numbers that DVC compares."""

from typing import Any, Literal

import numpy as np

from cdro.core.arrays import Array, Ints, NamedArrays
from cdro.core.errors import some
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, Attributes
from cdro.evaluation.grading import Accuracy, LabelQuality, grade, grade_labels
from cdro.evaluation.reliance import Diagnoses, Diagnosis
from cdro.groups.assignment import Assignment
from cdro.groups.groups import Groups
from cdro.storage.records import Record
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining

ENOUGH_KNOWN = 60  # true values in each class of test, or else half of the class, to grade by them
NEARLY_ALL = 0.95  # of train, whose known values then give the groups' shares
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
    true, mixed, graded_by = _true_groups(data, assignment)
    groups, guessed = Groups.of(index, true | mixed), Groups.of(index, assignment.attributes)
    train_sizes: Array = groups.sizes(train)
    if train_sizes.sum() < NEARLY_ALL * len(train):
        # The inferred groups' shares stand in, each spread as its test images are over true groups.
        known = test[groups.ids[test] != UNKNOWN]
        typical = guessed.sizes(train) / guessed.sizes(known).clip(1)
        train_sizes = np.bincount(groups.ids[known], typical[guessed.ids[known]], len(groups.names))
    right = {name: predicted == index.labels[test] for name, predicted in predictions.items()}
    accuracy = {name: grade(flags, test, groups, train_sizes) for name, flags in right.items()}

    notes = [note.encode(errors="replace").decode() for note in index.notes] + graded_by
    if not truth.shortcuts and truth.attributes and not truth.about(assignment.inferred):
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
        groups="true" if true and not mixed else "inferred",
        group_names=groups.names,
        test_sizes=sizes.tolist(),
        labels=grade_labels(index, assignment.attributes, truth),
        attributes=diagnoses,
        notes=notes,
        **accuracy,
    )


def _true_groups(data: Dataset, assignment: Assignment) -> tuple[Attributes, Attributes, list[str]]:
    """The true values that can grade test, the inferred ones that have none, and notes on both."""
    test, true = data.index.rows("test"), {}
    labels, known = data.index.labels[test], np.ones(len(test), bool)
    for name, attribute in data.truth.defining(assignment.inferred).items():
        has, sizes = attribute.codes[test] != UNKNOWN, np.bincount(labels)
        if (np.bincount(labels, has) >= np.minimum(sizes / 2, ENOUGH_KNOWN)).all():
            true[name], known = attribute, known & has
    if not true or not known.any():
        note = "The test images lack true values, so they are graded by inferred groups."
        return {}, assignment.attributes, [note]
    benchmark = true.keys() <= set(data.truth.shortcuts)
    mixed = {n: a for n, a in assignment.attributes.items() if n not in true and not benchmark}
    notes = [
        f"Test groups have true values of {some([*true])}, and inferred ones of {some([*mixed])}."
    ] * bool(mixed)
    if not known.all():
        notes.append(
            f"{(~known).sum():,} test images lack a true value, and count only in the average."
        )
    return true, mixed, notes


def _named(groups: Groups, sizes: Ints, below: int) -> str:
    return some([f"{groups.names[g]} ({sizes[g]})" for g in np.flatnonzero(sizes < below)])
