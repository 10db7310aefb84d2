"""The result of group inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Floats
from cdro.data.attributes import Attribute
from cdro.groups.finding import Finding
from cdro.storage import load_arrays, save_arrays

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
            f"{n}/{key}": getattr(r, key).astype(np.float32) for n, r in readings for key in ARRAYS
        }
        about = {name: [r.values, r.finding.model_dump()] for name, r in readings}
        save_arrays(path, arrays, readings=about)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, about = load_arrays(path)
        return cls(
            {
                name: Reading(
                    values, Finding(**finding), *(arrays[f"{name}/{key}"] for key in ARRAYS)
                )
                for name, (values, finding) in about["readings"].items()
            }
        )
