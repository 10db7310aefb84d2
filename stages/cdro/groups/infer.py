"""Group inference for a whole data set: every attribute, in every split."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.data.index import Index
from cdro.groups.inferred import Inferred, Reading
from cdro.groups.labeller import Cavs, Labeller, apply, similarity
from cdro.models.features import Features
from cdro.settings.schema import LabelSettings
from cdro.storage import load_arrays, save_arrays
from cdro.tables import save_csv


def labellers(
    features: Features,
    index: Index,
    concepts: Mapping[str, EmbeddedConcept],
    settings: LabelSettings,
) -> dict[str, Labeller]:
    train = index.rows("train")
    return {n: Labeller(features, index.labels, train, c, settings) for n, c in concepts.items()}


def read_attribute(labeller: Labeller, cavs: Cavs, index: Index) -> Reading:
    features, values, train = labeller.features, labeller.concept.values, labeller.train
    posterior = np.full((len(index), len(values)), 1 / len(values))
    rule, posterior[train] = labeller.fit_rule(cavs)
    for rows in map(index.rows, ("val", "test")):
        posterior[rows] = apply(rule, features, index.labels, rows)
    scores = similarity(rule, features, np.arange(len(index)))
    return Reading(values, rule.finding, posterior, scores, rule.components(scores[train]))


def save_cavs(path: Path, cavs: Mapping[str, Cavs]) -> None:
    arrays = {
        f"{name}/{depth}/{key}": array
        for name, by_depth in cavs.items()
        for depth, parts in by_depth.items()
        for key, array in parts.items()
    }
    save_arrays(path, arrays)


def load_cavs(path: Path) -> dict[str, Cavs]:
    cavs: dict[str, Cavs] = {}
    for full_name, array in load_arrays(path)[0].items():
        name, depth, key = full_name.rsplit("/", 2)
        cavs.setdefault(name, {}).setdefault(depth, {})[key] = array
    return cavs


def save_group_list(path: Path, index: Index, inferred: Inferred) -> None:
    """Each image's inferred values and the confidence in them, for use in other tools."""
    attributes, confidence = inferred.attributes, inferred.confidence
    rows = (
        [index.paths[row], index.classes[index.labels[row]], split]
        + [attribute.values[attribute.codes[row]] for attribute in attributes.values()]
        + [confidence[row]]
        for split in ("train", "val", "test")
        for row in index.rows(split)
    )
    save_csv(path, ["path", "label", "split", *attributes, "confidence"], rows)
