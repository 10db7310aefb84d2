"""The result as a few lines for a person."""

from textwrap import fill

from cdro.evaluation.result import Result
from cdro.tables import aligned, percent


def summarise(result: Result) -> str:
    rows = [["Test accuracy", "worst group", "95% interval", "average", "train-weighted"]]
    for name, accuracy in (("ERM", result.erm), ("Concept DRO", result.robust)):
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
    parts = [aligned(rows)]
    labels = result.labels
    if labels.precision is not None or labels.minority_precision is not None:
        parts.append(
            f"Inferred groups against the truth: precision {percent(labels.precision)}, "
            f"recall {percent(labels.recall)}, "
            f"minority precision {percent(labels.minority_precision)}"
        )
    parts += [fill(f"Note: {note}", 100, subsequent_indent="  ") for note in result.notes]
    return "\n\n".join(parts) + "\n"
