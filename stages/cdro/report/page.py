"""Gathering what the report shows, and filling in its template."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cdro.data.index import UNKNOWN, Attribute
from cdro.evaluation.answers import answers, gap_of, span
from cdro.evaluation.evaluate import TINY_TEST_GROUP
from cdro.evaluation.grading import true_values
from cdro.evaluation.summary import evidence, provenance
from cdro.groups.groups import Groups
from cdro.report import pictures
from cdro.report.charts import PALETTE, Chart, curves, histogram, tradeoff
from cdro.report.layout import fill
from cdro.report.run import Run

CAVS = 10


def render(run: Run) -> str:
    result = run.result
    rows = [row for row in result.group_rows() if row[1]]
    rows.sort(key=lambda row: min(row[2:]))
    return fill(
        Path(__file__).with_suffix(".html"),
        title="Concept DRO report",
        evidence=evidence,
        gap_of=gap_of,
        span=span,
        result=result,
        tiny=TINY_TEST_GROUP,
        listed=pictures.GROUPS,
        verdict=answers(result),
        provenance=provenance(result),
        groups=rows[: pictures.GROUPS],
        group_count=len(rows),
        histograms={name: _histograms(run, name) for name in run.assignment.inferred},
        concept_samples=pictures.concept_samples(run),
        failures=list(pictures.failures(run)) if run.concepts else [],
        review=pictures.review(run) if run.concepts else [],
        group_samples=list(pictures.group_samples(run)) if run.concepts else [],
        curves=[chart for chart in _curves(run) if chart.legend] if run.histories else [],
        tradeoff=_tradeoff(run),
        settings={n: s.model_dump(exclude_defaults=True) for n, s in run.settings.items()},
    )


def _histograms(run: Run, name: str) -> tuple[str, list[Chart]]:
    """What the colours stand for, and a chart for each CAV."""
    inferred, train = run.assignment.inferred[name], run.dataset.index.training
    every = {key: found.attribute for key, found in run.assignment.inferred.items()}
    true = true_values(every, run.dataset.truth).get(name)
    kind, attribute = "inferred", inferred.attribute
    if true and (known := true.codes[train] != UNKNOWN).any():
        kind, attribute = "true", true
        if not known.all():
            codes = np.where(true.codes == UNKNOWN, len(true.values), true.codes)
            attribute = Attribute([*true.values, "(not known)"], codes)
    groups = Groups.of(run.dataset.index, {name: attribute})
    if len(groups.names) > len(PALETTE) // 2:
        kind, groups = f"{kind} value", Groups(attribute.values, attribute.codes)
    else:
        kind = f"{kind} group"
    members = {groups.names[g]: train[groups.ids[train] == g] for g in np.unique(groups.ids[train])}
    charts = []
    for code, value in enumerate(inferred.values[:CAVS]):
        scores = {group: inferred.similarity[rows, code] for group, rows in members.items()}
        charts.append(histogram(f"CAV of {value}", scores, inferred.components[code]))
    return kind, charts


def _tradeoff(run: Run) -> Chart | None:
    points = run.histories[-1].tradeoffs if run.histories else []
    if len({point[1:] for point in points}) < 2:
        return None
    return tradeoff(points, dict(run.settings["dro"])["tradeoff"])


def _curves(run: Run) -> Iterator[Chart]:
    models, robust = [*zip(run.result.models, run.histories, strict=True)], run.histories[-1]
    yield curves("Training loss", "loss", {n: (h.step, h.train_loss) for n, h in models if h.step})
    accuracies: dict[str, tuple[list[int], list[float]]] = {}
    for name, history in models:
        kinds = {"average": history.val_average, "worst group": history.val_worst_group}
        accuracies |= {f"{name}, {kind}": (history.step, v) for kind, v in kinds.items() if v}
    yield curves("Validation accuracy", "accuracy", accuracies)
    heaviest = sorted(robust.group_weights.items(), key=lambda item: -item[1][-1])[:CAVS]
    lines = {name: (robust.step, weights) for name, weights in heaviest}
    yield curves("Weights of the heaviest groups", "weight", lines)
