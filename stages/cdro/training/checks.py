"""Whether the data, the concepts and the settings can make groups together."""

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from cdro.core import limits
from cdro.core.errors import CdroError, choose
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.encoders.backbone import OF_INPUT, Backbone
from cdro.groups.settings import LabelSettings
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining

Values = Mapping[str, Collection[str]]


def check_inputs(
    data: Dataset, values: Values, body: Backbone | None, labels: LabelSettings, dro: RobustTraining
) -> Attributes:
    """`values` are the concepts', by attribute. Returns the true values that `method` may train on."""
    index, truth = data.index, data.truth
    _check_group_count(index, values.values())
    if labels.depth and body:
        choose("labels.depth", labels.depth, [*OF_INPUT, *body.architecture.depths])
    if taken := sorted({"path", "label", "split", "confidence"} & values.keys()):
        cause = f"An attribute cannot be called {taken[0]}, a column of groups.csv."
        raise CdroError(cause, "Rename it.")
    if METHODS[dro.method].groups != "true":
        return {}
    true, rows = truth.defining(values), np.concatenate([index.rows("train"), index.rows("val")])
    if not true or any((attribute.codes[rows] == UNKNOWN).any() for attribute in true.values()):
        cause = f"method={dro.method} needs the true values of every training and validation image."
        raise CdroError(cause, "Add a column named after each attribute, or choose another method.")
    _check_group_count(index, (attribute.values for attribute in true.values()))
    return true


def _check_group_count(index: Index, values: Iterable[Collection[str]]) -> None:
    advice = "Each class makes a group with every combination of values: use fewer attributes."
    groups = len(index.classes) * math.prod(map(len, values))
    limits.check_limit(groups, limits.GROUPS, "groups", advice)
