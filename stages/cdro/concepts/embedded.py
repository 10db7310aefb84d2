"""The features of concept images, with the value that each one shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Floats, Ints
from cdro.data.attributes import UNKNOWN, Attribute
from cdro.models.features import Features
from cdro.storage import load_arrays, save_arrays


@dataclass(frozen=True)
class EmbeddedConcept:
    """The images of one attribute."""

    values: list[str]
    codes: Ints
    features: dict[str, Floats]

    @classmethod
    def select(cls, attribute: Attribute, features: Features) -> Self:
        """The rows of `features` whose value is known."""
        rows = np.flatnonzero(attribute.codes != UNKNOWN)
        present, codes = np.unique(attribute.codes[rows], return_inverse=True)
        values = [attribute.values[code] for code in present]
        return cls(values, codes, {depth: array[rows] for depth, array in features.items()})


def save_embedded(path: Path, concepts: dict[str, EmbeddedConcept]) -> None:
    arrays = {
        f"{name}/{key}": array
        for name, concept in concepts.items()
        for key, array in {"codes": concept.codes, **concept.features}.items()
    }
    values = {name: concept.values for name, concept in concepts.items()}
    save_arrays(path, arrays, values=values, depths=list(next(iter(concepts.values())).features))


def load_embedded(path: Path) -> dict[str, EmbeddedConcept]:
    arrays, about = load_arrays(path)
    return {
        name: EmbeddedConcept(
            values, arrays[f"{name}/codes"], {d: arrays[f"{name}/{d}"] for d in about["depths"]}
        )
        for name, values in about["values"].items()
    }
