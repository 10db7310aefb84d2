"""The result as a few lines for a person."""

from textwrap import fill

from cdro.evaluation.reliance import Diagnosis
from cdro.evaluation.result import Result
from cdro.tables import aligned, percent


def summarise(result: Result) -> str:
    rows = [["Test accuracy", "worst group", "95% interval", "average", "train-weighted"]]
    for name, accuracy in (("ERM", result.erm), (result.method, result.robust)):
        low, high = accuracy.worst_group_interval
        rows.append(
            [
                name,
                percent(accuracy.worst_group),
                f"{100 * low:.1f} to {100 * high:.1f}",
                percent(accuracy.average),
                percent(accuracy.weighted_average),
            ]
        )
    parts = [aligned(rows), aligned(provenance(result), left=2)]
    parts += [_describe(name, diagnosis) for name, diagnosis in result.attributes.items()]
    labels = result.labels
    if labels.precision is not None or labels.minority_precision is not None:
        parts.append(
            f"Inferred groups against the truth: precision {percent(labels.precision)}, "
            f"recall {percent(labels.recall)}, "
            f"minority precision {percent(labels.minority_precision)}"
        )
    parts += [fill(f"Note: {note}", 100, subsequent_indent="  ") for note in result.notes]
    return "\n\n".join(parts) + "\n"


def provenance(result: Result) -> list[tuple[str, str]]:
    return [
        ("Graded by", f"{result.groups} groups of test"),
        ("Trained on", result.trained_on),
        ("Selected by", result.selected_by),
        ("Concepts", result.concepts),
    ]


def evidence(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """What can be said of an attribute with no true values, as questions and answers."""
    lines = []
    if score := diagnosis.finding.chosen:
        lines += [
            ("Concept learned", f"{percent(score.concept_accuracy)} of held-out concept images"),
            (
                "Found in the data",
                f"trust {score.trust:.2f} (separation {score.separation:.2f} x match "
                f"{score.match:.2f}), at depth {score.depth}",
            ),
        ]
    if diagnosis.tcav:
        sizes, tcav = [size for row in diagnosis.sizes for size in row], diagnosis.tcav
        lines += [
            ("Training groups", f"{len(sizes)}, of {min(sizes):,} to {max(sizes):,} images"),
            ("Goes with the class", f"Cramer's V {diagnosis.association:.2f}"),
            (
                "ERM on validation",
                f"{percent(diagnosis.majority_accuracy)} on majority groups, "
                f"{percent(diagnosis.minority_accuracy)} on minority groups",
            ),
            (
                "ERM's TCAV score",
                f"{tcav.score:.2f}; random concepts {tcav.random_score:.2f}; p = {tcav.p_value:.3f}",
            ),
        ]
    return lines


def _describe(name: str, diagnosis: Diagnosis) -> str:
    title = f"Attribute: {name}"
    if not diagnosis.finding.shown:
        title += "\n  NOT SHOWN by the data, or never varying within a class. It makes no groups."
    lines = [(f"  {question}", answer) for question, answer in evidence(diagnosis)]
    return f"{title}\n{aligned(lines, left=2)}".rstrip()
