"""A backbone as plain data: its architecture, its weights and its graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from cdro.core.arrays import Array
from cdro.data.images import Geometry
from cdro.runtime.fingerprint import digest
from cdro.storage.files import load_arrays, save_arrays, writing
from cdro.storage.records import Record

OF_INPUT = ("input", "hue", "spectrum")  # which need no backbone
CORNERS = "corners"  # a depth of a pretrained backbone that sees the whole image
LAYOUT = "layout"  # a depth of a frozen one, for heads alone
Integers = Literal["int8", "int7"]  # the second has weights of 7 bits, as AVX2 needs
DEPTHS = 5
GRAPH = "graph.onnx"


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
    integers: list[Integers] = []  # the matrix products that its features survive


@dataclass(frozen=True)
class Backbone:
    architecture: Architecture
    weights: dict[str, Array]  # empty for a random start
    graph: Array | None = None  # the bytes of an ONNX file, whose inputs are images and the weights

    def digest(self) -> str:
        weights = (part for name in sorted(self.weights) for part in (name, self.weights[name]))
        return digest(self.architecture.model_dump_json(exclude={"frozen"}), self.graph, *weights)

    def save(self, folder: Path) -> None:
        self.architecture.save(folder / "backbone.json")
        save_arrays(folder / "weights.safetensors", self.weights)
        save_graph(folder, self.graph)

    @classmethod
    def load(cls, folder: Path) -> Self:
        architecture = Architecture.load(folder / "backbone.json")
        return cls(architecture, load_arrays(folder / "weights.safetensors")[0], load_graph(folder))


def save_graph(folder: Path, graph: Array | None) -> None:
    (folder / GRAPH).unlink(missing_ok=True)
    if graph is not None:
        with writing(folder / GRAPH) as file:
            file.write(graph.data)


def load_graph(folder: Path) -> Array | None:
    return np.fromfile(folder / GRAPH, np.uint8) if (folder / GRAPH).is_file() else None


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
