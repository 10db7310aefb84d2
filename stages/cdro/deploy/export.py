"""A trained model as one ONNX file."""

import json
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from cdro.core.errors import CdroError
from cdro.deploy.classifier import Classifier
from cdro.encoders.body import Body, Pooled
from cdro.encoders.graph import difference, exported
from cdro.encoders.pixels import probe
from cdro.storage.files import writing
from cdro.training.model import Model

TOLERANCE = 1e-3  # of the probabilities


class Network(nn.Module):
    """From (images, size, size, 3) bytes to (images, classes) probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.head, self.depths = model.head, [*model.head.weights]
        self.body = Pooled(Body(model.body), self.depths)

    def forward(self, images: Tensor) -> list[Tensor]:
        """As `Head.probabilities`."""
        features, constant = self.body(images), torch.from_numpy
        pairs = zip(features, self.head.weights.values(), strict=True)
        logits = sum((own @ constant(weight).T for own, weight in pairs), constant(self.head.bias))
        for kernel in self.head.kernels:
            placed, ignored = features[-1] - constant(kernel.centre), constant(kernel.ignored)
            placed = placed - placed @ ignored @ ignored.T if ignored.numel() else placed
            placed, landmarks = placed * float(kernel.gain), constant(kernel.landmarks)
            squares = placed.square().sum(1, keepdim=True) + landmarks.square().sum(1)
            logits = logits + (2 * placed @ landmarks.T - squares).exp() @ constant(kernel.weight).T
        return [logits.softmax(1)]


def export_onnx(model: Model, path: Path) -> tuple[float, float]:
    """Write the file if onnxruntime agrees with torch on it.

    Returns its largest differences from torch in float32, and from prediction in its own precision.
    """
    network, geometry = (Network(model).eval(), model.body.architecture.geometry)
    images = probe(5, geometry.size)
    program = exported(network, images[:2], ["probabilities"])
    about = {"classes": json.dumps(model.classes), "geometry": geometry.model_dump_json()}
    program.model.metadata_props.update(about)
    content = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    outputs = session.run(None, {"images": images})
    if not (gap := difference(outputs, network, images)) < TOLERANCE:
        cause = f"The model's ONNX form differs from it by {gap:.2g}, so it was not written."
        raise CdroError(cause, "Use the model's folder with cdro.load.")
    with writing(path) as file:
        file.write(content)
    in_use = model.head.probabilities(Classifier(model).encoder(images))
    return gap, float(abs(outputs[0] - in_use).max())
