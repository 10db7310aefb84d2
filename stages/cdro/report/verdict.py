"""The three questions that a reader comes with, answered in plain words."""

from typing import NamedTuple

from cdro.evaluation.reliance import Diagnosis
from cdro.evaluation.result import Result

LEANS = 0.05  # the accuracy gap from which a model is said to use a shortcut
LEFT_OVER = 0.1  # the gap below the average up to which a fix is called whole


class Answer(NamedTuple):
    question: str
    short: str
    reason: str


def verdict(result: Result) -> list[Answer]:
    uses = [_uses(name, diagnosis) for name, diagnosis in result.attributes.items()]
    return [*uses, _fixed(result), _cost(result)]


def _uses(name: str, diagnosis: Diagnosis) -> Answer:
    question, gap = f"Does the plain model use {name} as a shortcut?", diagnosis.accuracy_gap
    if not diagnosis.finding.shown:
        reason = "The images do not show this concept, or it never varies within a class."
        return Answer(question, "Cannot tell", f"{reason} No groups were made from it.")
    if gap is None:
        return Answer(question, "Cannot tell", "No validation image breaks the pattern, or all do.")
    reason = (
        f"It is right on {diagnosis.majority_accuracy:.1%} of the validation images whose {name} is "
        f"usual for their class, and on {diagnosis.minority_accuracy:.1%} of the others."
    )
    return Answer(question, "Yes" if gap >= LEANS else "Hardly", reason)


def _fixed(result: Result) -> Answer:
    before, robust = result.erm.worst_group, result.robust
    low, high = robust.worst_group_interval
    left = robust.average - robust.worst_group
    if robust == result.erm:
        short = "Nothing changed"
    elif low <= before:
        short = "No, it got worse" if high < before else "Not clearly"
    elif left < LEFT_OVER:
        short = "Yes"
    else:
        short = "Mostly" if left < robust.worst_group - before else "Partly"
    reason = (
        f"Accuracy on the worst {result.groups} test group went from {before:.1%} to "
        f"{robust.worst_group:.1%} (95% interval: {low:.1%} to {high:.1%})."
    )
    return Answer(f"Did {result.method} fix it?", short, reason)


def _cost(result: Result) -> Answer:
    erm, robust = result.erm, result.robust
    cost = erm.weighted_average - robust.weighted_average
    reason = (
        f"With groups mixed as in training, it went from {erm.weighted_average:.1%} to "
        f"{robust.weighted_average:.1%}. Over the test images as they are, it went from "
        f"{erm.average:.1%} to {robust.average:.1%}."
    )
    short = f"{100 * cost:.1f} points" if cost >= 0.0005 else "None"
    return Answer("At what cost in average accuracy?", short, reason)
