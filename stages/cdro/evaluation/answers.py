"""The questions that a reader comes with, answered in plain words."""

from typing import NamedTuple

from cdro.core.errors import some
from cdro.core.text import percent
from cdro.data.index import SPLITS
from cdro.evaluation.evaluate import Evaluation
from cdro.evaluation.graded_groups import MOST_TRUST
from cdro.evaluation.grading import Accuracy
from cdro.evaluation.verdicts import LARGE, ClassUse
from cdro.groups.assignment import Detection

NAMED = 3  # classes in one answer
SHORT = {"used": "Yes", "not used": "No", "cannot tell": "Cannot tell"}
REVIEW = "Checking the images in groups/review.csv, and giving them as labels.known,"


class Answer(NamedTuple):
    question: str
    short: str
    reason: str


def answers(result: Evaluation) -> list[Answer]:
    found = [_uses(name, result) for name in result.uses]
    if result.robust is None:
        return [*found, _worst(result.erm, result.in_doubt)]
    return [*found, _fixed(result, result.robust), _cost(result.erm, result.robust)]


def span(accuracy: Accuracy) -> str:
    low, high = accuracy.worst_group_low, accuracy.worst_group_high
    return "-" if low is None or high is None else f"{100 * low:.0f} to {100 * high:.0f}%"


def gap_of(use: ClassUse) -> str:
    low, middle, high = (round(100 * part) for part in use.gap)
    if not use.measured:
        return "too few images to compare its values"
    change = f"{abs(middle)} points {'worse' if middle >= 0 else 'better'}"
    bounds = f"{low} to {high}" if middle >= 0 else f"{-high} to {-low}"
    return f"{change} on {use.weakest} than on {use.strongest} ({bounds})"


def why_not_shown(finding: Detection) -> str:
    if finding.like_class:
        return (
            "The images that break the pattern look just like other classes, so their labels may "
            "be wrong, or the concept may be the class itself. Add some that truly break it, or if "
            "you know that every label is right, set labels.vouched=true."
        )
    return (
        "The images do not show this concept clearly, or it never varies within a class. More concept "
        "images would help, with all the classes or none in each value. So would images that break "
        f"the pattern. {REVIEW} may too."
    )


def _uses(name: str, result: Evaluation) -> Answer:
    question = f"Does the {'plain ' * bool(result.robust)}model use {name} as a shortcut?"
    verdict, classes, found = result.use_of(name), result.uses[name], result.attributes.get(name)
    if not classes or (result.in_doubt and verdict != "used"):
        unshown = found and (found.finding.like_class or not found.finding.shown)
        reason = why_not_shown(found.finding) if found and unshown else "See the warning."
    elif verdict == "used":
        used = sorted(
            (use for use in classes if use.verdict == "used"), key=lambda use: -use.gap[1]
        )
        reason = " ".join(f"For {use.label}, it is {gap_of(use)}." for use in used[:NAMED])
        reason += f" Other classes with a gap: {len(used) - NAMED}." * (len(used) > NAMED)
    elif verdict == "not used":
        reason = f"No class shows a clear gap, and any is likely under {100 * LARGE:.0f} points."
    else:
        unsure = [use.label for use in classes if use.verdict == "cannot tell"]
        needed = {f"{use.label} / {v}": n for use in classes for v, n in use.needed.items()}
        reason = f"The evidence on {some(unsure, NAMED)} is too thin. {_way_out(result, needed)}"
    return Answer(question, SHORT[verdict], reason)


def _way_out(result: Evaluation, needed: dict[str, int]) -> str:
    kind = f"{result.graded_on} images" if result.graded_on in SPLITS else "images"
    if needed:
        groups = sorted(needed, key=lambda group: -needed[group])
        wanted = some([f"{needed[group]} of {group}" for group in groups], 2 * NAMED)
        return f"If accuracies stay, this many more {kind} would settle it: {wanted}."
    scores = (own.finding.chosen for own in result.attributes.values())
    if result.groups == "inferred" and any(not own or own.trust < MOST_TRUST for own in scores):
        return f"{REVIEW} would narrow it."
    return f"Twice as many {kind} of the weakest groups would narrow it."


def _worst(accuracy: Accuracy, in_doubt: bool) -> Answer:
    question = "How does it do on its worst group?"
    average = f"Its average is {percent(accuracy.average)}."
    if accuracy.worst_group is None:
        return Answer(
            question, "Cannot tell", f"No group that breaks the pattern can be graded. {average}"
        )
    expected = f"On new images, expect {span(accuracy)}."
    expected = "That may not hold on new images: see the warning." if in_doubt else expected
    return Answer(question, percent(accuracy.worst_group), f"{expected} {average}")


def _fixed(result: Evaluation, robust: Accuracy) -> Answer:
    question, erm = f"Did {result.method} fix it?", result.erm
    if robust.worst_group_low is None:
        reason = f"With no groups, there is no worst group to measure. {_to_collect(result)}"
        return Answer(question, "Cannot tell", reason.strip())
    reason = f"On new images, expect {span(robust)} on the worst group"
    reason += (
        ". The plain model was kept." if result.kept_plain else f", against {span(erm)} before."
    )
    if weak := [label for label, fix in result.fixed_by_class.items() if fix in ("partly", "no")]:
        reason += f" A gap may remain for {some(weak, NAMED)}."
    if result.fixed == "cannot tell":
        reason += f" {_to_collect(result) or _way_out(result, result.needed)}"
    short = (
        "No need" if result.fixed == "yes" and result.kept_plain else str(result.fixed).capitalize()
    )
    return Answer(question, short, reason)


def _to_collect(result: Evaluation) -> str:
    groups = [
        f"{label} with {value}"
        for name, found in result.attributes.items()
        for label, usual in zip(result.classes, found.finding.usual, strict=False)
        for value in found.values
        if found.finding.confounded and not result.uses[name] and value != found.values[usual]
    ]
    return f"Collect images of {some(groups, 2 * NAMED)}: 20 of each would do." * bool(groups)


def _cost(erm: Accuracy, robust: Accuracy) -> Answer:
    cost = erm.weighted_average - robust.weighted_average
    change = f"from {erm.weighted_average:.1%} to {robust.weighted_average:.1%}"
    reason = f"With groups mixed as in training, it went {change}."
    if (
        abs(erm.average - erm.weighted_average) + abs(robust.average - robust.weighted_average)
        > 0.001
    ):
        reason += (
            f" Over the graded images, it went from {erm.average:.1%} to {robust.average:.1%}."
        )
    short = f"{100 * cost:.1f} points" if cost >= 0.0005 else "None"
    return Answer("At what cost in average accuracy?", short, reason)
