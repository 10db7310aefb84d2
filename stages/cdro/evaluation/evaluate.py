"""Grading the models, the verdicts on them, and the few numbers that DVC compares."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cdro.concepts.concepts import Concepts
from cdro.core.arrays import NamedArrays
from cdro.core.errors import some
from cdro.data.dataset import Dataset
from cdro.data.index import FOLDS, Index
from cdro.evaluation import warnings
from cdro.evaluation.graded_groups import GradedGroups
from cdro.evaluation.grading import Accuracy, LabelQuality, grade, grade_labels
from cdro.evaluation.needs import needs_of_fixes, uses_with_needs
from cdro.evaluation.reliance import Diagnoses, Diagnosis
from cdro.evaluation.verdicts import (
    FEWEST,
    ClassUse,
    Fix,
    Use,
    any_use,
    fixes,
    unless_used,
)
from cdro.groups.assignment import Assignment
from cdro.groups.groups import Groups
from cdro.storage.records import Record
from cdro.training.history import History
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining

NO_WIN = "did not do clearly better on the worst group at a fair cost to the rest"
TINY_TEST_GROUP = 30  # below this, an accuracy is uncertain by more than ten points


@dataclass(frozen=True)
class Origin:
    """Where the graded predictions come from, in words."""

    method: str
    trained_on: str = ""
    selected_by: str = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    kept_plain: bool = False
    in_doubt: bool = False  # whether the warnings forbid clearing the model


class Evaluation(Record):
    method: str  # its title
    trained_on: str
    selected_by: str
    kept_plain: bool  # whether the robust model is the plain one
    in_doubt: bool = False  # whether the figures may not hold on new images, as the warnings say
    graded_on: str
    concepts: str  # where they came from
    groups: Literal["true", "inferred"]  # which ones the images are graded by
    classes: list[str]
    group_names: list[str]
    test_sizes: list[int]
    erm: Accuracy  # or the audited model's
    robust: Accuracy | None
    uses: dict[str, list[ClassUse]]  # by attribute, and empty for one that gives no verdict
    fixed: Fix | None
    fixed_by_class: dict[str, Fix]
    needed: dict[str, int] = {}  # more images of each group that would likely settle those
    labels: LabelQuality
    attributes: dict[str, Diagnosis]
    warnings: list[str]
    notes: list[str]

    @property
    def models(self) -> dict[str, Accuracy]:
        return (
            {"ERM": self.erm, self.method: self.robust} if self.robust else {self.method: self.erm}
        )

    def use_of(self, attribute: str) -> Use:
        return any_use(own.verdict for own in self.uses[attribute])

    def group_rows(self) -> list[tuple[Any, ...]]:
        """Each group's name and graded size, and each model's accuracy on it."""
        accuracies = (accuracy.by_group for accuracy in self.models.values())
        return list(zip(self.group_names, self.test_sizes, *accuracies, strict=True))

    def metrics(self) -> dict[str, Any]:
        def pick(record: Record, *names: str) -> dict[str, float | None]:
            return {n: None if (v := getattr(record, n)) is None else round(v, 4) for n in names}

        absent = [name for name, found in self.attributes.items() if not found.finding.shown]
        names = "worst_group", "worst_group_low", "worst_group_high", "average", "weighted_average"
        trained = {
            "fixed": self.fixed,
            "trained_on": self.trained_on,
            "erm": pick(self.erm, *names),
        }
        return pick(self.robust or self.erm, *names) | {
            "small_groups": sum(size < FEWEST for size in self.test_sizes),
            "shortcut": any_use(map(self.use_of, self.uses)),
            "groups": self.groups,
            "concepts": f"not shown by the data: {', '.join(absent)}" if absent else "shown",
            **(trained if self.robust else {}),
            "labels": pick(self.labels, "precision", "recall", "minority_precision"),
        }


def origin_of(settings: RobustTraining, history: History, index: Index) -> Origin:
    method = METHODS[settings.method]
    pooled = "all images" if index.cross_fitted else "train"
    split = method.split if index.folds is None else pooled
    notes = (
        f"Few images, or none, break the pattern of {some(history.ignored)}, so the head was made to "
        "ignore how the concept images vary. Only real counterexamples can show whether that worked. "
        "If those images differ in the class itself, use the plain model, erm, instead.",
    ) * bool(history.ignored)
    if history.recoloured and not history.fell_back:
        notes += (
            "The groups differ in colour, so training images were also shown in the colours of "
            "their class's other groups.",
        )
    if history.halved:
        notes += (
            "The plain model hardly tells the concept images apart, so that head is averaged with "
            "it. More concept images would show whether there is anything to ignore."
            if history.ignored
            else f"{method.title} alone {NO_WIN}, so its head is averaged with the plain one.",
        )
    if history.steadied:
        rest = " The plain model has the other half." * history.fell_back
        notes += (
            f"Some groups of {some(history.steadied)} have few images, so half of the say went to a "
            f"head that cannot see how the concept images differ by value.{rest}",
        )
    if settings.tradeoff and (history.tradeoffs or history.ignored):
        notes += (
            f"dro.tradeoff gave {settings.tradeoff:.0%} of the say to a head for the average.",
        )
    if cost := history.refused_cost:
        notes += (
            f"Ignoring the concept would cost {100 * cost:.1f} points on these images or more, so it "
            f"was not done. It may be the class itself. "
            f"If not, dro.max_cost={cost + 0.005:.3f} allows it.",
        )
    if history.ignored and (history.fell_back or not history.step):
        return Origin(method.title, f"{split}, no groups", "its cost in accuracy", notes)
    if not history.step or (history.fell_back and not history.steadied):
        cause = f"{method.title} {NO_WIN}" if history.step else "No concept made groups"
        note = f"{cause}, so the result is the ERM model itself."
        return Origin(
            method.title, f"{split}, no groups", "ERM's own rule", (note, *notes), kept_plain=True
        )
    judge = "of val" if index.folds is None else "in cross-fitting"
    selected_by = f"the worst {'true' if method.groups == 'true' else 'inferred'} group {judge}"
    selected_by = "nothing: the last step is kept" if settings.select == "last" else selected_by
    return Origin(method.title, f"{split}, {method.groups} groups", selected_by, notes)


def evaluate(
    data: Dataset,
    assignment: Assignment,
    diagnoses: Diagnoses,
    probabilities: NamedArrays,
    origin: Origin,
    concepts: Concepts | None,
) -> Evaluation:
    """`probabilities` has what `erm` and any `robust` model gave the graded images.

    It may also have the `validation` images', from the last of those.
    """
    index, graded = data.index, GradedGroups.of(data, assignment)
    predicted = {name: found.argmax(axis=1) for name, found in probabilities.items()}
    on_validation = predicted.pop("validation", None)
    right = {name: own == index.labels[index.graded] for name, own in predicted.items()}
    sample = graded.sample()
    drawn = {name: sample.accuracies(flags) for name, flags in right.items()}
    accuracy = {name: grade(right[name], drawn[name], graded) for name in right}

    always = {name: warnings.collapsed_on(index, own) for name, own in predicted.items()}
    found = [*origin.warnings, *(concepts.warnings if concepts else []), *_collapses(always)]
    if on_validation is not None:
        flags = on_validation == index.labels[index.validation], [*right.values()][-1]
        found += warnings.shift(index, Groups.of(index, assignment.attributes), *flags)

    by_attribute: dict[str, list[ClassUse]] = {name: [] for name in assignment.inferred}
    unsound = {name for name in graded.trust if assignment.inferred[name].detection.like_class}
    for name in () if always["erm"] else (n for n in graded.attributes if n not in unsound):
        own, values = graded.sample(name), graded.attributes[name].values
        judged = uses_with_needs(own, right["erm"], index.classes, values)
        by_attribute[name] = [*map(unless_used, judged)] if origin.in_doubt else judged
    each = zip(*filter(None, by_attribute.values()), strict=True) if origin.kept_plain else ()
    unchanged = [any_use(use.verdict for use in own) for own in each]
    fixed, by_class = (
        fixes(sample, drawn["erm"], drawn["robust"], unchanged) if "robust" in drawn else (None, [])
    )
    names = graded.groups.names
    needed = needs_of_fixes(sample, right["erm"], right["robust"], by_class, names) if fixed else {}

    unchecked = [
        n for n, own in diagnoses.items() if own.finding.confounded and n not in graded.attributes
    ]
    if unchecked and graded.attributes and fixed:
        found.append(
            f"The figures say nothing of {some(unchecked)}, which goes with the class and has no "
            "counterexamples. A model that is kept from one shortcut may lean more on another."
        )
    if (unchecked or unsound) and fixed:
        fixed = "no" if fixed == "no" else "cannot tell"
        by_class = [own if own == "no" else "cannot tell" for own in by_class]

    made = index.made if index.folds is None and index.audited is None else []
    sizes, notes = (
        graded.groups.sizes(index.graded),
        [*index.notes, *made, *graded.notes, *origin.notes],
    )
    if tiny := [f"{names[g]} ({sizes[g]})" for g in np.flatnonzero(sizes < FEWEST)]:
        cause = f"Too small to grade on their own: {some(tiny)}."
        found.append(
            f"{cause} The range of the worst group allows for them, and its figure cannot."
        )
    return Evaluation(
        method=origin.method,
        trained_on=origin.trained_on,
        selected_by=origin.selected_by,
        kept_plain=origin.kept_plain,
        in_doubt=origin.in_doubt,
        graded_on=_graded_on(index, "robust" in right),
        concepts=concepts.source if concepts else "the given embeddings",
        groups="true" if graded.attributes and not graded.trust else "inferred",
        classes=index.classes,
        group_names=names,
        test_sizes=sizes.tolist(),
        erm=accuracy["erm"],
        robust=accuracy.get("robust"),
        uses=by_attribute,
        fixed=fixed,
        fixed_by_class=dict(zip(index.classes, by_class, strict=False)),
        needed=needed,
        labels=grade_labels(index, assignment.attributes, data.truth),
        attributes=diagnoses,
        warnings=found,
        notes=[note.encode(errors="replace").decode() for note in notes],
    )


def _collapses(always: dict[str, str | None]) -> list[str]:
    names = {"erm": "ERM model" if "robust" in always else "model", "robust": "robust model"}
    advice = " Add images of the other classes, or check lr, weight_decay and steps."
    return [
        f"The {names[model]} collapsed: it calls nearly every image {label}."
        + advice * (len(always) > 1)
        for model, label in always.items()
        if label is not None
    ]


def _graded_on(index: Index, trained: bool) -> str:
    if not trained:
        return f"{len(index.graded):,} images"
    if index.cross_fitted:
        return f"all images, by cross-fitting in {FOLDS} folds"
    return "val" if index.graded_on_val else "test"
