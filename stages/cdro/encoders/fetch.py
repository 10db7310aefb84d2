"""From a backbone's name to its architecture and the weights that training starts from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from cdro.core.arrays import PENULTIMATE
from cdro.core.errors import CdroError, first_line
from cdro.data.levels import Scale
from cdro.encoders.backbone import CORNERS, LAYOUT, Architecture, Backbone, lenet
from cdro.encoders.compute import HAS_OPENVINO, fast_integers, instructions
from cdro.encoders.settings import ModelSettings
from cdro.runtime.fingerprint import code_behind, digest
from cdro.storage.cache import open_cache
from cdro.storage.records import from_arrays, to_arrays

BUILT_IN = {"resnet50": "timm/resnet50.tv_in1k"}  # torchvision's ImageNet V1 weights, the paper's


def from_timm(name: str) -> bool:
    """A name with a slash is a transformers model or folder, unless it starts with `timm/`."""
    return not Path(name, "config.json").exists() and (name.startswith("timm/") or "/" not in name)


def fetch_backbone(settings: ModelSettings, levels: Scale = "own") -> Backbone:
    """`levels` are the data's, for images of over 8 bits."""
    backbone = _cached(settings)
    about = backbone.architecture
    geometry, depths = about.geometry.model_copy(update={"levels": levels}), about.depths
    if settings.whole:
        geometry = geometry.model_copy(update={"resize": geometry.size, "squash": True})
    if backbone.weights:
        depths = [*depths[:-1], *[CORNERS] * settings.whole, *[LAYOUT] * about.frozen, PENULTIMATE]
    changed = about.model_copy(update={"geometry": geometry, "depths": depths})
    return replace(backbone, architecture=changed)


def _cached(settings: ModelSettings) -> Backbone:
    """A pinned one is cached, which spares the seconds that timm and transformers take to import."""
    if settings.backbone == "lenet":
        return Backbone(lenet(settings.mean), {})
    if not settings.fingerprint:
        return _pretrained(settings)
    key = digest(settings, instructions(), code_behind(__file__))
    with open_cache() as cache:
        if (content := cache.get(key, retry=True)) is None:
            cache[key] = content = safetensors.numpy.save(to_arrays(_pretrained(settings)))
    return from_arrays(safetensors.numpy.load(content), Backbone)


def _pretrained(settings: ModelSettings) -> Backbone:
    import torch

    name = BUILT_IN.get(settings.backbone, settings.backbone)
    if from_timm(name):
        from cdro.encoders.timm_layers import pretrained
    else:
        from cdro.encoders.transformers_layers import pretrained
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)  # for layers that the checkpoint lacks
            layers, about = pretrained(name, settings.weights, settings.size)
        geometry = about.pop("geometry")
        if size := settings.size:
            scaled = {"size": size, "resize": geometry.resize * size // geometry.size}
            geometry = geometry.model_copy(update=scaled)
        with torch.no_grad():
            depths = layers.eval()(torch.zeros(1, 3, geometry.size, geometry.size))
    except CdroError:
        raise
    except Exception as error:  # the hub, timm and transformers share no narrower base
        weights = f" with {settings.weights}" if settings.weights else ""
        weights += f" at model.size {settings.size}" if settings.size else ""
        cause = f"model.backbone: could not load {settings.backbone}{weights}. {first_line(error)}"
        advice = "Check the name and network, or try `hf auth login`. resnet50 and lenet work."
        raise CdroError(cause, advice) from error

    changes = settings.model_dump(include={"resize", "squash"}, exclude_none=True)
    geometry = geometry.model_copy(update=changes)
    if geometry.resize < geometry.size:
        raise CdroError(f"model.resize: {name} crops to {geometry.size}, so give at least that.")
    if settings.mean is not None:
        about["mean"] = [settings.mean] * 3
    about |= {"name": Path(name).name if Path(name).is_dir() else name, "geometry": geometry}
    about |= {"depths": list(depths), "width": depths[PENULTIMATE].shape[1]}
    arrays = {key: value.numpy() for key, value in layers.state_dict().items()}
    return with_graph(Backbone(Architecture(frozen=settings.frozen, **about), arrays))


def with_graph(backbone: Backbone) -> Backbone:
    """A graph takes seconds to make, and serves any weights."""
    if not HAS_OPENVINO:
        return backbone
    from cdro.encoders.graph import graph_of, safe_integers

    layers = backbone.architecture.model_dump(include={"library", "config", "mean", "std"})
    key = digest(layers, backbone.architecture.geometry.size, code_behind(__file__))
    with open_cache() as cache:
        if not (content := cache.get(key, retry=True)):
            cache[key] = content = graph_of(backbone)
    if not content:
        return backbone
    backbone = replace(backbone, graph=np.frombuffer(content, np.uint8))
    about, own = backbone.architecture, fast_integers()
    kinds = safe_integers(backbone, own) if about.frozen and own else []
    return replace(backbone, architecture=about.model_copy(update={"integers": kinds}))
