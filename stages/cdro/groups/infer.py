"""Group inference for a whole data set: every attribute, in every split."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cdro import limits
from cdro.arrays import Ints
from cdro.concepts.embedded import EmbeddedConcept
from cdro.data.index import SPLITS, Index
from cdro.groups.inferred import Inferred, Reading
from cdro.groups.labeller import Cavs, GroupLabeller
from cdro.limits import check_limit
from cdro.models.features import Features
from cdro.settings.schema import LabelSettings
from cdro.storage import Rows, load_arrays, save_arrays
from cdro.tables import save_csv


def labeller(settings: LabelSettings) -> GroupLabeller:
    return GroupLabeller(settings.rule, settings.depth, settings.seed)


def split(features: Mapping[str, Rows], index: Index, name: str) -> tuple[Features, Ints]:
    """One split's features and classes."""
    rows = index.rows(name)
    return {depth: Rows(array.path, rows) for depth, array in features.items()}, index.labels[rows]


def check_group_count(index: Index, concepts: Mapping[str, EmbeddedConcept]) -> None:
    for name, concept in concepts.items():
        check_limit(len(concept.values), limits.VALUES, f"values of {name}", "Merge similar ones.")
    groups = len(index.classes) * math.prod(len(concept.values) for concept in concepts.values())
    advice = "Each class makes a group with every combination of values: use fewer attributes."
    check_limit(groups, limits.GROUPS, "groups", advice)


def read_attribute(fitted: GroupLabeller, features: Mapping[str, Rows], index: Index) -> Reading:
    values, train = fitted.values_.tolist(), index.rows("train")
    posterior = np.full((len(index), len(values)), 1 / len(values))
    posterior[train] = fitted.posterior_
    for name in ("val", "test"):
        posterior[index.rows(name)] = fitted.predict_proba(*split(features, index, name))
    scores = fitted.decision_function(features)
    return Reading(
        values, fitted.finding_, posterior, scores, fitted.rule_.components(scores[train])
    )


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
        for split in SPLITS
        for row in index.rows(split)
    )
    save_csv(path, ["path", "label", "split", *attributes, "confidence"], rows)
