"""The features of concept images, with the value that each one shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Floats, Ints
from cdro.data.attributes import UNKNOWN, Attribute, Truth
from cdro.errors import CdroError, suggest
from cdro.models.features import Features
from cdro.settings.schema import FEWEST_CONCEPT_IMAGES
from cdro.storage import flattened, load_arrays, nested, save_arrays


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


def usable_examples(examples: Truth, names: list[str]) -> dict[str, Attribute]:
    """For `in_distribution`: the attributes that `names` lists, or else all, with true values."""
    if not examples.attributes:
        raise CdroError(
            "prompt=in_distribution needs true values for some training images, and there are none.\n"
            "Add a column named after the attribute to the table, or use prompts or concepts.folder."
        )
    usable = {}
    for name in names or examples.shortcuts or examples.attributes:
        attribute = examples.find(name)
        if attribute is None:
            raise CdroError(
                f"concepts.attributes: the data has no column {name}. "
                f"{suggest(name, examples.attributes)}"
            )
        counts = np.bincount(attribute.codes + 1, minlength=len(attribute.values) + 1)[1:]
        if len(counts) < 2 or counts.min() < FEWEST_CONCEPT_IMAGES:
            have = ", ".join(f"{v}: {n}" for v, n in zip(attribute.values, counts, strict=True))
            raise CdroError(
                f"prompt=in_distribution needs {FEWEST_CONCEPT_IMAGES} training images for each of "
                f"two or more values, and {name} has {have}.\n"
                "Label more images, or list only the attributes that you mean in concepts.attributes."
            )
        usable[name] = attribute
    return usable


def save_embedded(path: Path, concepts: dict[str, EmbeddedConcept]) -> None:
    arrays = flattened({name: {"codes": c.codes, **c.features} for name, c in concepts.items()})
    values = {name: concept.values for name, concept in concepts.items()}
    save_arrays(path, arrays, values=values, depths=list(next(iter(concepts.values())).features))


def load_embedded(path: Path) -> dict[str, EmbeddedConcept]:
    arrays, about = load_arrays(path)
    parts = nested(arrays)
    return {
        name: EmbeddedConcept(
            values, parts[name]["codes"], {depth: parts[name][depth] for depth in about["depths"]}
        )
        for name, values in about["values"].items()
    }
