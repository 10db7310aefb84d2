"""A trained model as one ONNX file."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from cdro.errors import CdroError
from cdro.models.body import Body, as_pixels
from cdro.models.features import PENULTIMATE
from cdro.models.graph import runner, to_graph
from cdro.models.model import Model
from cdro.storage import writing

TOLERANCE = 1e-3  # in probability


class Network(nn.Module):
    """From (images, size, size, 3) bytes to (images, classes) probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.body, self.head = Body(model.backbone, model.body), nn.Linear(1, 1)
        self.head.weight = nn.Parameter(torch.from_numpy(model.head.weight))
        self.head.bias = nn.Parameter(torch.from_numpy(model.head.bias))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.body(as_pixels(images))[PENULTIMATE]).softmax(1)


def export_onnx(model: Model, path: Path) -> float:
    """Write the file if onnxruntime agrees with torch on it, and return their largest difference."""
    network, geometry = Network(model).eval(), model.backbone.geometry
    # Each of its own brightness and colour, so that they do not all get the same answer.
    rng = np.random.default_rng(0)
    noise = rng.random((5, geometry.size, geometry.size, 3)) * rng.integers(256, size=(5, 1, 1, 3))
    images = torch.from_numpy(noise.astype(np.uint8))
    about = {"classes": json.dumps(model.classes), "geometry": geometry.model_dump_json()}
    content = to_graph(network, images[:2], ["probabilities"], about, any_batch=True)
    (theirs,) = runner(content)(images.numpy())
    difference = float(abs(theirs - network(images).numpy(force=True)).max())
    if not difference < TOLERANCE:
        raise CdroError(
            f"The ONNX form of {model.backbone.name} differs from it by {difference:.2g} in "
            "probability, so it was not written.\nUse the model's folder with cdro.load."
        )
    with writing(path) as file:
        file.write(content)
    return difference
