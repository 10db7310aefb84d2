"""A trained model as one ONNX file."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from cdro.core.arrays import PENULTIMATE
from cdro.core.errors import CdroError
from cdro.encoders.body import Body, as_pixels
from cdro.encoders.graph import difference, runner, to_graph
from cdro.storage.files import writing
from cdro.training.model import Model

TOLERANCE = 1e-3  # in probability


class Network(nn.Module):
    """From (images, size, size, 3) bytes to (images, classes) probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.body, self.head = Body(model.body), nn.Linear(1, 1)
        self.head.weight = nn.Parameter(torch.from_numpy(model.head.weight))
        self.head.bias = nn.Parameter(torch.from_numpy(model.head.bias))

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.head(self.body(as_pixels(images))[PENULTIMATE]).softmax(1)]


def export_onnx(model: Model, path: Path) -> float:
    """Write the file if onnxruntime agrees with torch on it, and return their largest difference."""
    network, geometry = (Network(model).eval(), model.body.architecture.geometry)
    # Each of its own brightness and colour, so that they do not all get the same answer.
    rng = np.random.default_rng(0)
    noise = rng.random((5, geometry.size, geometry.size, 3)) * rng.integers(256, size=(5, 1, 1, 3))
    images = torch.from_numpy(noise.astype(np.uint8))
    about = {"classes": json.dumps(model.classes), "geometry": geometry.model_dump_json()}
    content = to_graph(network, images[:2], ["probabilities"], **about)
    if not (gap := difference(runner(content), network, images)) < TOLERANCE:
        cause = f"The model's ONNX form differs from it by {gap:.2g}, so it was not written."
        raise CdroError(cause, "Use the model's folder with cdro.load.")
    with writing(path) as file:
        file.write(content)
    return gap
