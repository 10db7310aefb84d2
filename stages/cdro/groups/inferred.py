"""The result of group inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Floats
from cdro.data.attributes import Attribute
from cdro.data.index import SPLITS, Index
from cdro.groups.finding import Finding
from cdro.storage import flattened, load_arrays, nested, save_arrays
from cdro.tables import save_csv

ARRAYS = ("posterior", "similarity", "components")


@dataclass(frozen=True)
class Reading:
    """One attribute, read in every image."""

    values: list[str]
    finding: Finding
    posterior: Floats  # (images, values)
    similarity: Floats  # (images, values): the position along each value's CAV
    components: Floats  # the training images' mixture along each CAV; see `JointRule.components`

    @property
    def attribute(self) -> Attribute:
        return Attribute(self.values, self.posterior.argmax(axis=1))


@dataclass(frozen=True)
class Inferred:
    readings: dict[str, Reading]

    @property
    def shown(self) -> dict[str, Reading]:
        return {name: r for name, r in self.readings.items() if r.finding.shown}

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Those that the data shows. They alone make groups."""
        return {name: reading.attribute for name, reading in self.shown.items()}

    @property
    def confidence(self) -> Floats:
        """The probability that each image's group is right."""
        certain = np.ones(len(next(iter(self.readings.values())).posterior))
        return np.prod([certain, *(r.posterior.max(axis=1) for r in self.shown.values())], axis=0)

    def save(self, path: Path) -> None:
        readings = self.readings.items()
        arrays = {
            n: {key: getattr(r, key).astype(np.float32) for key in ARRAYS} for n, r in readings
        }
        about = {name: [r.values, r.finding.model_dump()] for name, r in readings}
        save_arrays(path, flattened(arrays), readings=about)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, about = load_arrays(path)
        parts, readings = nested(arrays), about["readings"].items()
        return cls(
            {n: Reading(values, Finding(**found), **parts[n]) for n, (values, found) in readings}
        )

    def save_list(self, path: Path, index: Index) -> None:
        """Each image's values and the confidence in them, as CSV for use in other tools."""
        attributes, confidence = self.attributes, self.confidence
        rows = (
            [index.paths[row], index.classes[index.labels[row]], split]
            + [attribute.values[attribute.codes[row]] for attribute in attributes.values()]
            + [confidence[row]]
            for split in SPLITS
            for row in index.rows(split)
        )
        save_csv(path, ["path", "label", "split", *attributes, "confidence"], rows)
