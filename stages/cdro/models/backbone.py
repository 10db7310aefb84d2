"""The description of a backbone: all that is needed to build it again, but for its weights."""

from typing import Any, Literal

from cdro.settings.schema import Geometry, Record


class Backbone(Record):
    name: str
    library: Literal["lenet", "timm", "transformers"]
    config: dict[str, Any] = {}  # the library's own description of the architecture
    geometry: Geometry
    mean: list[float]
    std: list[float]
    depths: list[str]
    width: int  # of the penultimate layer
    frozen: bool


def lenet(mean: float | None = None) -> Backbone:
    return Backbone(
        name="lenet",
        library="lenet",
        geometry=Geometry(size=32, resize=32),
        mean=[0.5 if mean is None else mean] * 3,
        std=[0.5] * 3,
        depths=["conv1", "conv2", "fc1", "penultimate"],
        width=84,
        frozen=False,
    )
