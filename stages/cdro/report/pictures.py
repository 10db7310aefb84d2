"""The images that the report shows."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from cdro.concepts.concepts import Concepts
from cdro.core.text import counted
from cdro.data.dataset import Dataset
from cdro.data.image_sets import Images
from cdro.evaluation.graded_groups import GradedGroups
from cdro.groups.groups import Groups
from cdro.groups.outputs import to_review
from cdro.report.run import Run

# How much is shown, so that the page stays small whatever the number of groups.
GROUPS, WEAK_GROUPS, SAMPLES, REVIEWED, SIDE = 30, 6, 4, 16, 112


class Picture(NamedTuple):
    jpeg: io.BytesIO
    name: str
    caption: str = ""


Strips = dict[str, list[Picture]]  # by title


def concept_samples(run: Run) -> Strips:
    """Each value's most typical images, or each searched prompt's best."""
    if (concepts := run.concepts) is None:
        return {}
    if concepts.searched:
        return _found_by_prompts(concepts)
    typical = (
        own for name in concepts.by_attribute() for own in run.result.attributes[name].typical
    )
    found: Strips = {}
    for (title, rows), places in [*zip(concepts.by_title().items(), typical, strict=True)][:GROUPS]:
        entries = {rows[place]: concepts.entries[rows[place]] for place in places}
        names = {row: e.get("prompt") or e.get("path") or title for row, e in entries.items()}
        found[title] = [Picture(_thumbnail(concepts.images, r), name) for r, name in names.items()]
    return found


def _found_by_prompts(concepts: Concepts) -> Strips:
    rows: dict[str, list[int]] = {}
    for row, entry in enumerate(concepts.entries):
        rows.setdefault("{attribute}: {value}, by “{prompt}”".format_map(entry), []).append(row)
    return {
        f"{title} ({counted(len(own), 'image')})": [
            Picture(_thumbnail(concepts.images, row), concepts.entries[row]["path"])
            for row in own[: 2 * SAMPLES]
        ]
        for title, own in [*rows.items()][:GROUPS]
    }


def failures(run: Run) -> Iterator[tuple[str, Strips]]:
    """The weakest groups, with the images that each model gets most confidently wrong."""
    index, groups = run.dataset.index, GradedGroups.of(run.dataset, run.assignment).groups
    keys = zip(run.result.models, ("erm", "robust"), strict=False)
    rows, models = index.graded, {name: run.probabilities[key] for name, key in keys}
    wrong = {name: own.argmax(axis=1) != index.labels[rows] for name, own in models.items()}
    errors = np.nan_to_num([groups.shares(rows, flags) for flags in wrong.values()]).sum(axis=0)
    for group in [g for g in np.argsort(-errors, kind="stable") if errors[g]][:WEAK_GROUPS]:
        members, strips = groups.ids[rows] == group, {}
        for name, own in models.items():
            missed = np.flatnonzero(members & wrong[name])
            worst = missed[np.argsort(-own[missed].max(axis=1), kind="stable")[:SAMPLES]]
            strips[f"{name}: {len(missed):,} of {members.sum():,} wrong"] = [
                picture_of(run.dataset, rows[n], f"called {index.name_of(own[n].argmax())}")
                for n in worst
            ]
        yield groups.names[group], strips


def review(run: Run) -> list[Picture]:
    index, inferred = run.dataset.index, run.assignment.inferred.values()
    rows = to_review(run.assignment, index)[:REVIEWED]
    guesses = (", ".join(a.values[a.posterior[row].argmax()] for a in inferred) for row in rows)
    return [
        picture_of(run.dataset, row, f"{guess}?") for row, guess in zip(rows, guesses, strict=True)
    ]


def group_samples(run: Run) -> Iterator[tuple[str, Strips]]:
    """The smallest training groups, with their most and least certain images."""
    if not (shown := run.assignment.shown.values()):
        return
    index, confidence = run.dataset.index, run.assignment.confidence
    groups, train = Groups.of(index, run.assignment.to_learn_from), index.training
    # Confidence often rounds to 1, and then the position along the image's own CAVs decides.
    along = np.sum([r.similarity[train, r.attribute.codes[train]] for r in shown], axis=0)
    ranked, sizes = train[np.lexsort([along, confidence[train]])[::-1]], groups.sizes(train)
    for group in [g for g in np.argsort(sizes, kind="stable") if sizes[g]][:GROUPS]:
        rows = ranked[groups.ids[ranked] == group]
        most, rest = np.split(rows, [min(SAMPLES, (len(rows) + 1) // 2)])
        ends = {"Most certain": most, "Least certain": rest[::-1][:SAMPLES]}
        strips = {
            title: [picture_of(run.dataset, row, f"{confidence[row]:.0%}") for row in own]
            for title, own in ends.items()
            if len(own)
        }
        yield f"{groups.names[group]} ({len(rows):,})", strips


def picture_of(data: Dataset, row: int, caption: str) -> Picture:
    return Picture(_thumbnail(data.images, row), data.index.paths[row], caption)


def _thumbnail(images: Images, row: int) -> io.BytesIO:
    image = images.open(row, SIDE)
    file, side = io.BytesIO(), min(SIDE, max(image.size))
    ImageOps.pad(image, (side, side), color="#ddd").save(file, "JPEG", quality=85, subsampling=0)
    return file
