"""Gathering what the report shows, and filling in its template."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template
from PIL import Image, ImageOps

from cdro.concepts.archive import Concepts
from cdro.concepts.embedded import usable_examples
from cdro.data.attributes import UNKNOWN, Attribute, Truth
from cdro.data.images import open_image
from cdro.data.index import Index
from cdro.evaluation.labels import true_values
from cdro.evaluation.result import TINY_TEST_GROUP, Result
from cdro.evaluation.summary import evidence, provenance
from cdro.groups.groups import Groups
from cdro.groups.inferred import Inferred
from cdro.report.charts import PALETTE, Chart, curves, histogram
from cdro.report.verdict import verdict
from cdro.rows import Rows
from cdro.settings.schema import Settings
from cdro.tables import percent
from cdro.training.history import History

# How much is shown, so that the page stays small whatever the number of groups.
GROUPS, CAVS, SAMPLES, SIDE = 30, 10, 4, 112


@dataclass(frozen=True)
class Run:
    result: Result
    index: Index
    images: Rows
    truth: Truth
    concepts: Concepts
    examples: Truth
    inferred: Inferred
    erm: History
    robust: History
    settings: Settings


class Picture(NamedTuple):
    jpeg: io.BytesIO
    name: str
    caption: str = ""


def render(run: Run) -> str:
    result, source = run.result, Path(__file__).with_name("page.html").read_text("utf-8")
    rows = [row for row in result.group_rows() if row[1]]
    rows.sort(key=lambda row: min(row[2:]))
    return Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True).render(
        result=result,
        verdict=verdict(result),
        provenance=provenance(result),
        groups=rows[:GROUPS],
        group_count=len(rows),
        tiny=TINY_TEST_GROUP,
        evidence=evidence,
        histograms={name: _histograms(run, name) for name in run.inferred.readings},
        concept_samples=dict(
            _concept_samples(run.concepts) if run.concepts.entries else _examples(run)
        ),
        group_samples=list(_group_samples(run)),
        curves=[chart for chart in _curves(run) if chart.legend],
        settings=run.settings.model_dump(mode="json", exclude_defaults=True),
        percent=percent,
        encoded=lambda file: base64.b64encode(file.getvalue()).decode(),
    )


def _histograms(run: Run, name: str) -> tuple[str, list[Chart]]:
    """What the colours stand for, and a chart for each CAV."""
    reading, train = run.inferred.readings[name], run.index.rows("train")
    every = {key: found.attribute for key, found in run.inferred.readings.items()}
    true = true_values(every, run.truth).get(name)
    kind, attribute = "inferred", reading.attribute
    if true and (known := true.codes[train] != UNKNOWN).any():
        kind, attribute = "true", true
        if not known.all():
            codes = np.where(true.codes == UNKNOWN, len(true.values), true.codes)
            attribute = Attribute([*true.values, "(not known)"], codes)
    groups = Groups.of(run.index, {name: attribute})
    if len(groups.names) > len(PALETTE) // 2:
        kind, groups = f"{kind} value", Groups(attribute.values, attribute.codes)
    else:
        kind = f"{kind} group"
    members = {groups.names[g]: train[groups.ids[train] == g] for g in np.unique(groups.ids[train])}
    return kind, [
        histogram(
            f"CAV of {value}",
            {group: reading.similarity[rows, code] for group, rows in members.items()},
            reading.components[code],
        )
        for code, value in enumerate(reading.values[:CAVS])
    ]


def _concept_samples(concepts: Concepts) -> Iterator[tuple[str, list[Picture]]]:
    for (attribute, value), rows in list(concepts.by_value().items())[:GROUPS]:
        shown, pictures = rows[: 2 * SAMPLES], []
        for row, file in zip(shown, concepts.contents(shown), strict=True):
            entry = concepts.entries[row]
            name = entry.get("prompt") or entry.get("path") or value
            pictures.append(Picture(_thumbnail(open_image(file, SIDE)), name))
        yield f"{attribute}: {value} ({len(rows):,} images)", pictures


def _examples(run: Run) -> Iterator[tuple[str, list[Picture]]]:
    """The training images that stood in for concept images."""
    for name, attribute in usable_examples(run.examples, run.concepts.names).items():
        for code, value in enumerate(attribute.values[:GROUPS]):
            rows = np.flatnonzero(attribute.codes == code)
            yield (
                f"{name}: {value} ({len(rows):,} images)",
                [_picture(run, r) for r in rows[: 2 * SAMPLES]],
            )


def _picture(run: Run, row: int, caption: str = "") -> Picture:
    image = Image.fromarray(run.images[row : row + 1][0])
    return Picture(_thumbnail(image), run.index.paths[row], caption)


def _group_samples(run: Run) -> Iterator[tuple[str, int, list[Picture], list[Picture]]]:
    """The smallest training groups' names and sizes, with their most and least certain images."""
    if not (shown := run.inferred.shown.values()):
        return
    groups, train = Groups.of(run.index, run.inferred.attributes), run.index.rows("train")
    confidence, sizes = run.inferred.confidence, groups.sizes(train)
    # Confidence often rounds to 1, and then the position along the image's own CAVs decides.
    along = np.sum([r.similarity[train, r.attribute.codes[train]] for r in shown], axis=0)
    ranked = train[np.lexsort([along, confidence[train]])[::-1]]

    def picture(row: int) -> Picture:
        return _picture(run, row, f"{confidence[row]:.0%}")

    for group in [g for g in np.argsort(sizes, kind="stable") if sizes[g]][:GROUPS]:
        rows = ranked[groups.ids[ranked] == group]
        most, rest = np.split(rows, [min(SAMPLES, (len(rows) + 1) // 2)])
        least = rest[::-1][:SAMPLES]
        yield groups.names[group], len(rows), [*map(picture, most)], [*map(picture, least)]


def _curves(run: Run) -> Iterator[Chart]:
    models = {"ERM": run.erm, run.result.method: run.robust}.items()
    yield curves("Training loss", "loss", {n: (h.step, h.train_loss) for n, h in models if h.step})
    accuracies = {
        f"{name}, {kind}": (history.step, values)
        for name, history in models
        for kind, values in (
            ("average", history.val_average),
            ("worst group", history.val_worst_group),
        )
        if values
    }
    yield curves("Validation accuracy", "accuracy", accuracies)
    heaviest = sorted(run.robust.group_weights.items(), key=lambda item: -item[1][-1])[:CAVS]
    lines = {name: (run.robust.step, weights) for name, weights in heaviest}
    yield curves("Weights of the heaviest groups", "weight", lines)


def _thumbnail(image: Image.Image) -> io.BytesIO:
    file, side = io.BytesIO(), min(SIDE, *image.size)
    ImageOps.fit(image, (side, side)).save(file, "JPEG", quality=85, subsampling=0)
    return file
