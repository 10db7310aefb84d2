"""Whether the data, the concepts and the settings can make groups together."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cdro.core import limits
from cdro.core.errors import CdroError, choose
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.encoders.backbone import LAYOUT, OF_INPUT, Backbone
from cdro.groups.settings import LabelSettings
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining

Values = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Checked:
    index: Index
    known: Attributes  # from labels.known
    oracle: Attributes  # the true values that `method` may train on


def check_inputs(
    data: Dataset, values: Values, body: Backbone | None, labels: LabelSettings, dro: RobustTraining
) -> Checked:
    """`values` are the concepts', by attribute. Only a frozen backbone's heads are cross-fitted."""
    index = (
        data.index if body is None or body.architecture.frozen else replace(data.index, folds=None)
    )
    _check_group_count(index, values.values())
    if labels.depth and body:
        depths = [depth for depth in body.architecture.depths if depth != LAYOUT]
        choose("labels.depth", labels.depth, [*OF_INPUT, *depths])
    if taken := sorted({"path", "label", "split", "confidence", "doubt"} & values.keys()):
        cause = f"An attribute cannot be called {taken[0]}, a column of our own tables."
        raise CdroError(cause, "Rename it.")
    known = {}
    if labels.known:
        from cdro.groups.known import read_known  # and with it pandas

        known = read_known(labels.known, data, values)
    if METHODS[dro.method].groups != "true":
        return Checked(index, known, {})
    true, rows = data.truth.defining(values), np.union1d(index.training, index.validation)
    if not true or any((attribute.codes[rows] == UNKNOWN).any() for attribute in true.values()):
        cause = f"method={dro.method} needs the true values of every training and validation image."
        raise CdroError(cause, "Add a column named after each attribute, or choose another method.")
    _check_group_count(index, (attribute.values for attribute in true.values()))
    return Checked(index, known, true)


def _check_group_count(index: Index, values: Iterable[Collection[str]]) -> None:
    advice = "Each class makes a group with every combination of values: use fewer attributes."
    groups = len(index.classes) * math.prod(map(len, values))
    limits.check_limit(groups, limits.GROUPS, "groups", advice)
