"""Whether the data, the concepts and the method can make groups together."""

import math
from collections.abc import Mapping

import numpy as np

from cdro import limits
from cdro.data.attributes import Attribute, Truth
from cdro.data.index import Index
from cdro.errors import CdroError


def check_group_count(index: Index, attributes: Mapping[str, Attribute]) -> None:
    groups = len(index.classes) * math.prod(len(found.values) for found in attributes.values())
    advice = "Each class makes a group with every combination of values: use fewer attributes."
    limits.check_limit(groups, limits.GROUPS, "groups", advice)


def truth_for_oracle(index: Index, truth: Truth, names: list[str]) -> dict[str, Attribute]:
    true = truth.for_grading(names, np.concatenate([index.rows("train"), index.rows("val")]))
    if not true:
        raise CdroError(
            "method=oracle needs the true value of each attribute for every training and "
            "validation image.\nAdd a column named after each attribute, or choose another method."
        )
    check_group_count(index, true)
    return true
