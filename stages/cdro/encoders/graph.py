"""Networks as ONNX graphs."""

import logging
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from cdro.core.arrays import Floats, Pixels
from cdro.core.moments import unit
from cdro.encoders.backbone import Backbone, Integers
from cdro.encoders.body import OF_EARLY_BLOCK, for_inference
from cdro.encoders.pixels import probe

LARGEST = 400_000_000  # weights; compiling holds several copies of them
TOLERANCE = 1e-4
COSINE = 0.985  # on noise, where DINOv2 has 0.99, as it does on photographs


def exported(network: nn.Module, images: Pixels, outputs: list[str], optimize: bool = True) -> Any:
    """A program whose one input, `images`, takes any number of images like those given."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    names: Any = {"input_names": ["images"], "output_names": outputs, "optimize": optimize}
    with warnings.catch_warnings(action="ignore"):
        example, shapes = (torch.from_numpy(images),), ({0: "batch"},)
        program = torch.onnx.export(network, example, verbose=False, dynamic_shapes=shapes, **names)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    return program


def graph_of(backbone: Backbone) -> bytes:
    """An ONNX file's bytes. The weights are its inputs, so it also serves the trained backbone.

    Empty unless the backbone can be exported, and OpenVINO then gives what torch does.
    """
    from cdro.encoders.openvino_runner import OpenVinoRunner

    if sum(weight.size for weight in backbone.weights.values()) > LARGEST:
        return b""
    depths, images = _outputs(backbone), probe(3, backbone.architecture.geometry.size)
    network = for_inference(backbone, depths)
    try:
        # Optimising would fold the weights in.
        program = exported(network, images[:2], depths, optimize=False)
        graph = program.model.graph
        for name in backbone.weights:
            if (weight := graph.initializers.pop(f"body.layers.{name}", None)) is not None:
                weight.name, weight.const_value = name, None
                graph.inputs.append(weight)
        content = program.model_proto.SerializeToString()
        whole = replace(backbone, graph=np.frombuffer(content, np.uint8))
        run = OpenVinoRunner(whole, depths, "float32", 3).compiled(3)
        return content if difference(run(images).values(), network, images) < TOLERANCE else b""
    except Exception:  # the exporter's errors share no narrower base
        return b""


def safe_integers(backbone: Backbone, own: Integers) -> list[Integers]:
    """The kinds in which every depth's features stay alike, if it has matrix products to speed up.

    `own` is this processor's. The model may also predict on one of the other kind.
    """
    from cdro.encoders.openvino_runner import OpenVinoRunner

    sizes = [(weight.ndim == 2, weight.size) for weight in backbone.weights.values()]
    if np.average([flat for flat, _ in sizes], weights=[size for _, size in sizes]) < 0.5:
        return []
    depths, images = _outputs(backbone), probe(4, backbone.architecture.geometry.size)
    with torch.no_grad():
        exact = for_inference(backbone, depths)(torch.from_numpy(images))

    def survives(kind: Integers) -> bool:
        rounded = OpenVinoRunner(backbone, depths, kind, 4).compiled(4)(images).values()
        pairs = zip(exact, rounded, strict=True)
        return all(np.vecdot(unit(a.numpy()), unit(b)).mean() > COSINE for a, b in pairs)

    if not survives(own):
        return []
    # What survives 7 bits survives 8.
    return ["int8", "int7"] if own == "int7" or survives("int7") else ["int8"]


def _outputs(backbone: Backbone) -> list[str]:
    return [*backbone.architecture.depths, *OF_EARLY_BLOCK]


@torch.no_grad()
def difference(outputs: Iterable[Floats], network: nn.Module, images: Pixels) -> float:
    """The largest between a graph's outputs and the network's, as a share of that output's largest."""
    pairs = zip(outputs, (own.numpy() for own in network(torch.from_numpy(images))), strict=True)
    return float(np.max([abs(a - b).max() / (abs(b).max() + 1e-30) for a, b in pairs]))
