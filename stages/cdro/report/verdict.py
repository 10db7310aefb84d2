"""The three questions that a reader comes with, answered in plain words."""

from typing import NamedTuple

from cdro.evaluation.evaluate import Evaluation
from cdro.evaluation.reliance import Diagnosis

LEANS = 0.05  # the accuracy gap from which a model is said to use a shortcut
LEFT_OVER = 0.1  # the gap below the average up to which a fix is called whole


class Answer(NamedTuple):
    question: str
    short: str
    reason: str


def verdict(result: Evaluation) -> list[Answer]:
    uses = [_uses(name, diagnosis) for name, diagnosis in result.attributes.items()]
    return [*uses, _fixed(result), _cost(result)]


def _uses(name: str, diagnosis: Diagnosis) -> Answer:
    question, gap = f"Does the plain model use {name} as a shortcut?", diagnosis.accuracy_gap
    if not diagnosis.finding.shown:
        reason = "The images do not show this concept, or it never varies within a class."
        return Answer(question, "Cannot tell", f"{reason} No groups were made from it.")
    if gap is None:
        return Answer(question, "Cannot tell", "No validation image breaks the pattern, or all do.")
    usual, rare = f"{diagnosis.majority_accuracy:.1%}", f"{diagnosis.minority_accuracy:.1%}"
    reason = (
        f"It is right on {usual} of the validation images whose {name} is usual for their class"
    )
    short = "Yes" if gap >= LEANS else "Hardly"
    return Answer(question, short, f"{reason}, and on {rare} of the others.")


def _fixed(result: Evaluation) -> Answer:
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
    change = (
        f"from {before:.1%} to {robust.worst_group:.1%} (95% interval: {low:.1%} to {high:.1%})"
    )
    reason = f"Accuracy on the worst {result.groups} test group went {change}."
    return Answer(f"Did {result.method} fix it?", short, reason)


def _cost(result: Evaluation) -> Answer:
    erm, robust = result.erm, result.robust
    cost = erm.weighted_average - robust.weighted_average
    mixed = f"went from {erm.weighted_average:.1%} to {robust.weighted_average:.1%}"
    plain = f"went from {erm.average:.1%} to {robust.average:.1%}"
    reason = f"With groups mixed as in training, it {mixed}. Over the test images, it {plain}."
    short = f"{100 * cost:.1f} points" if cost >= 0.0005 else "None"
    return Answer("At what cost in average accuracy?", short, reason)
