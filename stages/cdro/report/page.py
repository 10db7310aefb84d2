"""Gathering what the report shows, and filling in its template."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template
from PIL import ImageOps

from cdro.concepts.concepts import Concepts
from cdro.core.text import percent
from cdro.data.dataset import Dataset
from cdro.data.image_sets import Images
from cdro.data.index import UNKNOWN, Attribute
from cdro.evaluation.evaluate import TINY_TEST_GROUP, Evaluation
from cdro.evaluation.grading import true_values
from cdro.evaluation.summary import evidence, provenance
from cdro.groups.assignment import Assignment
from cdro.groups.groups import Groups
from cdro.report.charts import PALETTE, Chart, curves, histogram
from cdro.report.verdict import verdict
from cdro.storage.records import Record
from cdro.training.history import History

# How much is shown, so that the page stays small whatever the number of groups.
GROUPS, CAVS, SAMPLES, SIDE = 30, 10, 4, 112


@dataclass(frozen=True)
class Run:
    """All that a report shows. A run on embeddings has no pictures."""

    result: Evaluation
    dataset: Dataset
    concepts: Concepts | None
    assignment: Assignment
    erm: History
    robust: History
    settings: dict[str, Record]  # by section


class Picture(NamedTuple):
    jpeg: io.BytesIO
    name: str
    caption: str = ""


def render(run: Run) -> str:
    result, source = run.result, Path(__file__).with_name("page.html").read_text("utf-8")
    rows = [row for row in result.group_rows() if row[1]]
    rows.sort(key=lambda row: min(row[2:]))
    page = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True).render(
        {"evidence": evidence, "percent": percent, "tiny": TINY_TEST_GROUP},
        result=result,
        verdict=verdict(result),
        provenance=provenance(result),
        groups=rows[:GROUPS],
        group_count=len(rows),
        histograms={name: _histograms(run, name) for name in run.assignment.inferred},
        concept_samples=dict(_concept_samples(run.concepts)) if run.concepts else {},
        group_samples=list(_group_samples(run)),
        curves=[chart for chart in _curves(run) if chart.legend],
        settings={n: s.model_dump(exclude_defaults=True) for n, s in run.settings.items()},
        encoded=lambda file: base64.b64encode(file.getvalue()).decode(),
    )
    return page.encode(errors="replace").decode()  # a file's name may not be UTF-8


def _histograms(run: Run, name: str) -> tuple[str, list[Chart]]:
    """What the colours stand for, and a chart for each CAV."""
    inferred, train = run.assignment.inferred[name], run.dataset.index.rows("train")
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


def _concept_samples(concepts: Concepts) -> Iterator[tuple[str, list[Picture]]]:
    for title, rows in list(concepts.by_title().items())[:GROUPS]:
        entries = {row: concepts.entries[row] for row in rows[: 2 * SAMPLES]}
        names = {row: e.get("prompt") or e.get("path") or title for row, e in entries.items()}
        yield title, [Picture(_thumbnail(concepts.images, r), name) for r, name in names.items()]


def _group_samples(run: Run) -> Iterator[tuple[str, int, list[Picture], list[Picture]]]:
    """The smallest training groups' names and sizes, with their most and least certain images."""
    shown, index, images = run.assignment.shown.values(), run.dataset.index, run.dataset.images
    if not shown or not len(images):
        return
    groups, train = Groups.of(index, run.assignment.attributes), index.rows("train")
    confidence, sizes = run.assignment.confidence, groups.sizes(train)
    # Confidence often rounds to 1, and then the position along the image's own CAVs decides.
    along = np.sum([r.similarity[train, r.attribute.codes[train]] for r in shown], axis=0)
    ranked = train[np.lexsort([along, confidence[train]])[::-1]]

    def picture(row: int) -> Picture:
        return Picture(_thumbnail(images, row), index.paths[row], f"{confidence[row]:.0%}")

    for group in [g for g in np.argsort(sizes, kind="stable") if sizes[g]][:GROUPS]:
        rows = ranked[groups.ids[ranked] == group]
        most, rest = np.split(rows, [min(SAMPLES, (len(rows) + 1) // 2)])
        least = rest[::-1][:SAMPLES]
        yield groups.names[group], len(rows), [*map(picture, most)], [*map(picture, least)]


def _curves(run: Run) -> Iterator[Chart]:
    models = {"ERM": run.erm, run.result.method: run.robust}.items()
    yield curves("Training loss", "loss", {n: (h.step, h.train_loss) for n, h in models if h.step})
    accuracies: dict[str, tuple[list[int], list[float]]] = {}
    for name, history in models:
        kinds = {"average": history.val_average, "worst group": history.val_worst_group}
        accuracies |= {f"{name}, {kind}": (history.step, v) for kind, v in kinds.items() if v}
    yield curves("Validation accuracy", "accuracy", accuracies)
    heaviest = sorted(run.robust.group_weights.items(), key=lambda item: -item[1][-1])[:CAVS]
    lines = {name: (run.robust.step, weights) for name, weights in heaviest}
    yield curves("Weights of the heaviest groups", "weight", lines)


def _thumbnail(images: Images, row: int) -> io.BytesIO:
    image = images.open(row, SIDE)
    file, side = io.BytesIO(), min(SIDE, max(image.size))
    ImageOps.pad(image, (side, side), color="#ddd").save(file, "JPEG", quality=85, subsampling=0)
    return file
