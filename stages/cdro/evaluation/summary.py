"""The result as a few lines for a person."""

from textwrap import fill

from cdro.core.text import aligned, percent
from cdro.evaluation.answers import answers, span
from cdro.evaluation.evaluate import Evaluation
from cdro.evaluation.reliance import Diagnosis


def summarise(result: Evaluation) -> str:
    rows = [["Accuracy", "worst group", "90% range", "average", "train-weighted"]]
    mark = "*" * bool(result.metrics()["small_groups"])
    for name, own in result.models.items():
        means = percent(own.average), percent(own.weighted_average)
        rows.append([name, percent(own.worst_group) + mark, span(own), *means])
    parts = [_wrapped(f"{a.question} {a.short}. {a.reason}") for a in answers(result)[:-1]]
    parts += [aligned(rows), *(_wrapped(f"Warning: {warning}") for warning in result.warnings)]
    parts.append(aligned(provenance(result), left=2))
    parts += [_describe(name, diagnosis) for name, diagnosis in result.attributes.items()]
    labels = result.labels
    if labels.precision is not None or labels.minority_precision is not None:
        figures = map(percent, (labels.precision, labels.recall, labels.minority_precision))
        line = "Inferred groups against the truth: precision {}, recall {}, minority precision {}"
        parts.append(line.format(*figures))
    parts += [_wrapped(f"Note: {note}") for note in result.notes]
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str) -> str:
    return fill(text, 100, subsequent_indent="  ")


def provenance(result: Evaluation) -> list[tuple[str, str]]:
    groups = "no" if result.erm.worst_group_low is None else result.groups
    lines = {"Graded by": f"{groups} groups of {result.graded_on}", "Trained on": result.trained_on}
    lines |= {"Selected by": result.selected_by, "Concepts": result.concepts}
    return [(name, text) for name, text in lines.items() if text]


def evidence(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """What can be said of an attribute with no true values, as questions and answers."""
    lines = {}
    if score := diagnosis.finding.chosen:
        parts = score.model_dump(include={"separation", "match", "agreement"}, exclude_none=True)
        trust = f"{score.trust:.2f} ({', '.join(f'{n} {part:.2f}' for n, part in parts.items())})"
        lines["Concept learned"] = f"{percent(score.concept_accuracy)} of held-out concept images"
        place = "all depths together" if diagnosis.finding.combined else f"depth {score.depth}"
        lines["Found in the data"] = f"trust {trust}, at {place}"
    if look := diagnosis.finding.look:
        lines["Second look"] = look
    if checked := diagnosis.finding.checked:
        lines["Checked values"] = f"{checked:,}, from labels.known"
    if sizes := [size for row in diagnosis.sizes for size in row]:
        lines["Training groups"] = f"{len(sizes)}, of {min(sizes):,} to {max(sizes):,} images"
        lines["Goes with the class"] = f"Cramer's V {diagnosis.association:.2f}"
    if tcav := diagnosis.tcav:
        usual, rare = percent(diagnosis.majority_accuracy), percent(diagnosis.minority_accuracy)
        random = f"random concepts {tcav.random_score:.2f}; p = {tcav.p_value:.3f}"
        lines["ERM on validation"] = f"{usual} on majority groups, {rare} on minority groups"
        lines["ERM's TCAV score"] = f"{tcav.score:.2f}; {random}"
    return list(lines.items())


def _describe(name: str, diagnosis: Diagnosis) -> str:
    title = f"Attribute: {name}"
    if not diagnosis.finding.shown:
        title += "\n  NOT SHOWN by the data. It makes no groups."
    lines = [(f"  {question}", answer) for question, answer in evidence(diagnosis)]
    return f"{title}\n{aligned(lines, left=2)}".rstrip()
