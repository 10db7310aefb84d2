"""A backbone as plain data: its architecture, its depths and its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from cdro.core.arrays import Array
from cdro.data.images import Geometry
from cdro.runtime.fingerprint import digest
from cdro.storage.files import load_arrays, save_arrays
from cdro.storage.records import Record

OF_INPUT = ("input", "hue", "spectrum")  # which need no backbone
CORNERS = "corners"  # a depth of a pretrained backbone that sees the whole image
DEPTHS = 5


def spread(blocks: int) -> list[int]:
    """Up to five blocks, evenly spaced from the first to the last."""
    return sorted({round(position) for position in np.linspace(0, blocks - 1, DEPTHS).tolist()})


class Architecture(Record):
    """All that is needed to build a backbone and prepare its images."""

    name: str
    library: Literal["lenet", "timm", "transformers"]
    config: dict[str, Any] = {}  # the library's own description of the architecture
    geometry: Geometry
    mean: list[float]
    std: list[float]
    depths: list[str]
    width: int  # of the penultimate layer
    frozen: bool


@dataclass(frozen=True)
class Backbone:
    architecture: Architecture
    weights: dict[str, Array]  # empty for a random start

    def digest(self) -> str:
        weights = (part for name in sorted(self.weights) for part in (name, self.weights[name]))
        return digest(self.architecture.model_dump_json(exclude={"frozen"}), *weights)

    def save(self, folder: Path) -> None:
        self.architecture.save(folder / "backbone.json")
        save_arrays(folder / "weights.safetensors", self.weights)

    @classmethod
    def load(cls, folder: Path) -> Self:
        architecture = Architecture.load(folder / "backbone.json")
        return cls(architecture, load_arrays(folder / "weights.safetensors")[0])


def lenet(mean: float | None = None) -> Architecture:
    pixels: Any = {
        "geometry": Geometry(size=32, resize=32),
        "mean": [0.5 if mean is None else mean] * 3,
    }
    layers: Any = {
        "library": "lenet",
        "depths": ["conv1", "conv2", "fc1", "penultimate"],
        "width": 84,
    }
    return Architecture(name="lenet", std=[0.5] * 3, frozen=False, **pixels, **layers)
