"""The result as a few lines for a person."""

from textwrap import fill

from cdro.core.text import aligned, percent
from cdro.evaluation.evaluate import Evaluation
from cdro.evaluation.reliance import Diagnosis


def summarise(result: Evaluation) -> str:
    rows = [["Test accuracy", "worst group", "95% interval", "average", "train-weighted"]]
    for name, accuracy in (("ERM", result.erm), (result.method, result.robust)):
        low, high = accuracy.worst_group_interval
        means = percent(accuracy.average), percent(accuracy.weighted_average)
        interval = f"{100 * low:.1f} to {100 * high:.1f}"
        rows.append([name, percent(accuracy.worst_group), interval, *means])
    parts = [aligned(rows), aligned(provenance(result), left=2)]
    parts += [_describe(name, diagnosis) for name, diagnosis in result.attributes.items()]
    labels = result.labels
    if labels.precision is not None or labels.minority_precision is not None:
        figures = map(percent, (labels.precision, labels.recall, labels.minority_precision))
        line = "Inferred groups against the truth: precision {}, recall {}, minority precision {}"
        parts.append(line.format(*figures))
    parts += [fill(f"Note: {note}", 100, subsequent_indent="  ") for note in result.notes]
    return "\n\n".join(parts) + "\n"


def provenance(result: Evaluation) -> list[tuple[str, str]]:
    lines = [("Graded by", f"{result.groups} groups of test"), ("Trained on", result.trained_on)]
    return [*lines, ("Selected by", result.selected_by), ("Concepts", result.concepts)]


def evidence(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """What can be said of an attribute with no true values, as questions and answers."""
    lines = {}
    if score := diagnosis.finding.chosen:
        trust = f"{score.trust:.2f} (separation {score.separation:.2f} x match {score.match:.2f})"
        lines["Concept learned"] = f"{percent(score.concept_accuracy)} of held-out concept images"
        lines["Found in the data"] = f"trust {trust}, at depth {score.depth}"
    if diagnosis.tcav:
        sizes, tcav = [size for row in diagnosis.sizes for size in row], diagnosis.tcav
        usual, rare = percent(diagnosis.majority_accuracy), percent(diagnosis.minority_accuracy)
        random = f"random concepts {tcav.random_score:.2f}; p = {tcav.p_value:.3f}"
        lines["Training groups"] = f"{len(sizes)}, of {min(sizes):,} to {max(sizes):,} images"
        lines["Goes with the class"] = f"Cramer's V {diagnosis.association:.2f}"
        lines["ERM on validation"] = f"{usual} on majority groups, {rare} on minority groups"
        lines["ERM's TCAV score"] = f"{tcav.score:.2f}; {random}"
    return list(lines.items())


def _describe(name: str, diagnosis: Diagnosis) -> str:
    title = f"Attribute: {name}"
    if not diagnosis.finding.shown:
        title += "\n  NOT SHOWN by the data, or never varying within a class. It makes no groups."
    lines = [(f"  {question}", answer) for question, answer in evidence(diagnosis)]
    return f"{title}\n{aligned(lines, left=2)}".rstrip()
