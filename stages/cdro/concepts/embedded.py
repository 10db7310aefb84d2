"""The features of concept images, with the value that each one shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cdro.core.arrays import Floats, Ints
from cdro.encoders.features import gather


@dataclass(frozen=True)
class EmbeddedConcept:
    """The images of one attribute."""

    values: list[str]
    codes: Ints  # each image's position in `values`
    features: dict[str, Floats]  # by depth

    @classmethod
    def of(cls, by_value: Mapping[Any, Mapping[str, Floats]]) -> Self:
        counts = [len(next(iter(features.values()))) for features in by_value.values()]
        codes = np.repeat(np.arange(len(counts)), counts)
        return cls([str(value) for value in by_value], codes, gather(by_value.values()))


EmbeddedConcepts = dict[str, EmbeddedConcept]  # by attribute
