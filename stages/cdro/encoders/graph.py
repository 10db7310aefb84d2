"""A network as an ONNX graph, and onnxruntime to run it. Both load only when they are used."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cdro.core.arrays import Array

Runner = Callable[[Array], list[Array]]


def to_graph(network: nn.Module, images: Tensor, outputs: list[str], **about: str) -> bytes:
    """The contents of an ONNX file whose one input, `images`, is shaped as the one given.

    A file for users has metadata, `about`, and takes batches of any size.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        names: Any = {"input_names": ["images"], "output_names": outputs}
        names["dynamic_shapes"] = ({0: "batch"},) if about else None
        program = torch.onnx.export(network, (images,), verbose=False, **names)
    assert program is not None
    program.model.metadata_props.update(about)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    return program.model_proto.SerializeToString()


def runner(graph: bytes) -> Runner:
    """From images to the graph's outputs, on the CPU with as many threads as torch has."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Between batches, the cores are wanted for decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images})


def faithful_runner(network: nn.Module, images: Tensor, outputs: list[str]) -> Runner | None:
    """None unless the network can be exported, and then gives what torch does on `images`."""
    try:
        run = runner(to_graph(network, images, outputs))
        return run if difference(run, network, images) <= 1e-4 else None
    except Exception:  # the exporter's and onnxruntime's errors share no narrower base
        return None


@torch.no_grad()
def difference(run: Runner, network: nn.Module, images: Tensor) -> float:
    """The largest between a graph's outputs and the network's, as a share of that output's largest."""
    pairs = zip(run(images.numpy()), (found.numpy() for found in network(images)), strict=True)
    return float(np.max([abs(a - b).max() / (abs(b).max() + 1e-30) for a, b in pairs]))
