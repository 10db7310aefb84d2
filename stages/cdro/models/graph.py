"""A network as an ONNX graph, and onnxruntime to run it. Both load only when they are used."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from cdro.arrays import Array


def to_graph(
    network: nn.Module,
    images: Tensor,
    outputs: Sequence[str],
    about: Mapping[str, str] | None = None,
    any_batch: bool = False,
) -> bytes:
    """The contents of an ONNX file whose one input, `images`, is shaped as the one given."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (images,),
            input_names=["images"],
            output_names=outputs,
            dynamic_shapes=({0: "batch"},) if any_batch else None,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(about or {})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    return program.model_proto.SerializeToString()


def runner(graph: bytes) -> Callable[[Array], list[Array]]:
    """From images to the graph's outputs, on the CPU with as many threads as torch has."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Between batches, the cores are wanted for decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images})


def faithful_runner(
    network: nn.Module, images: Tensor, outputs: Sequence[str]
) -> Callable[[Array], list[Array]] | None:
    """None unless the network can be exported, and then gives what torch does on `images`."""
    try:
        run = runner(to_graph(network, images, outputs))
        theirs = run(images.numpy())
    except Exception:  # the exporter's and onnxruntime's errors share no narrower base
        return None
    with torch.no_grad():
        pairs = zip(theirs, (found.numpy() for found in network(images)), strict=True)
    return run if all(abs(a - b).max() <= 1e-4 * abs(b).max() for a, b in pairs) else None
