"""Backbones from transformers."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import CONFIG_MAPPING, AutoConfig, AutoImageProcessor, AutoModel
from transformers.utils import logging

from cdro.core.arrays import PENULTIMATE
from cdro.core.errors import CdroError, some
from cdro.data.images import Geometry, to_square
from cdro.encoders.backbone import spread

POOLER = "use_pooler"  # our own entry in a configuration
UNNEEDED = re.compile("pooler|mask_token|num_batches_tracked")  # of a checkpoint's weights
POSITIONS = "embeddings.position_embedding.weight"
TOLERANCE = 0.05  # of preprocessing, as a mean over the normalised pixels


class TransformersLayers(nn.Module):
    def __init__(self, config: dict[str, Any], model: Any = None) -> None:
        super().__init__()
        self.use_pooler, architecture = config[POOLER], _architecture(config)
        self.model = model or AutoModel.from_config(architecture, trust_remote_code=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        output = self.model(pixel_values=images, output_hidden_states=True)
        last = output.last_hidden_state
        states = [*output.hidden_states[:-1], last]
        depths = {f"block{tap}": _as_map(states[tap]) for tap in spread(len(states))}
        if self.use_pooler and output.get("pooler_output") is not None:
            return depths | {PENULTIMATE: output.pooler_output.flatten(1)}
        has_class_token = last.ndim == 3 and math.isqrt(last.shape[1]) ** 2 < last.shape[1]
        return depths | {PENULTIMATE: last[:, 0] if has_class_token else _as_map(last).mean((2, 3))}


def _architecture(config: dict[str, Any]) -> Any:
    """Without the entries that can name a download: kernels, remote code and inner networks."""
    kind = config["model_type"]
    if kind.startswith("timm") or CONFIG_MAPPING[kind].sub_configs or config.get("backbone"):
        advice = "Name that network itself."
        raise CdroError(f"model.backbone: a {kind} model wraps another network.", advice)
    left_out = re.compile(f"_implementation|kernel(s|_config)$|^auto_map$|^{POOLER}$")
    return AutoConfig.for_model(**{k: v for k, v in config.items() if not left_out.search(k)})


def _as_map(state: Tensor) -> Tensor:
    """(images, channels, height, width), without the tokens that come before the patches."""
    if state.ndim == 4:
        return state
    side = math.isqrt(state.shape[1])
    return state[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)


def pretrained(
    name: str, weights: Path | None, side: int | None
) -> tuple[nn.Module, dict[str, Any]]:
    """The layers, and the fields of their `Architecture`. Those that take any `side` do so unasked."""
    if weights:
        cause = f"model.weights is for timm's backbones, and {name} is from transformers."
        advice = "Save your model with save_pretrained, and give that folder as model.backbone."
        raise CdroError(cause, advice)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    geometry, (mean, std) = _geometry(processor), _normalisation(processor)
    if not _prepares_alike(processor, geometry, mean, std):
        cause = f"model.backbone: {name} prepares its images in a way that cdro does not reproduce."
        raise CdroError(cause, "Use its timm/ version, or another backbone.")
    options: Any = {"dtype": torch.float32, "trust_remote_code": False, "output_loading_info": True}
    model, loading = AutoModel.from_pretrained(name, **options)
    if missing := sorted(key for key in loading["missing_keys"] if not UNNEEDED.search(key)):
        cause = f"model.backbone: {name} lacks {some(missing, 3)}, which would be random."
        raise CdroError(cause, "Save the whole model with save_pretrained, or name another.")
    model = getattr(model, "vision_model", model)  # the image half of CLIP and its like
    model = _resized(model, side) if side else model
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder hides patches even in evaluation
        model.config.mask_ratio = 0.0
    config = model.config.to_dict()
    for unused in ("id2label", "label2id", "_name_or_path"):
        config.pop(unused, None)
    # Many classifiers' checkpoints have no pooler, which is then left at its random start.
    config[POOLER] = not any("pooler" in key for key in loading["missing_keys"])
    about = {"library": "transformers", "config": config, "mean": mean, "std": std}
    return TransformersLayers(config, model), about | {"geometry": geometry}


def _resized(model: Any, side: int) -> Any:
    """CLIP and SigLIP have a table of positions for one size, which their own method resamples."""
    embeddings, weights = getattr(model, "embeddings", None), model.state_dict()
    if POSITIONS not in weights or not hasattr(embeddings, "interpolate_pos_encoding"):
        return model
    (rows, width), patch = weights[POSITIONS].shape, model.config.patch_size
    rows += (side // patch) ** 2 - (model.config.image_size // patch) ** 2
    table = model.embeddings.interpolate_pos_encoding(torch.empty(1, rows, width), side, side)
    model.config.image_size = side
    resized = AutoModel.from_config(model.config, trust_remote_code=False)
    resized.load_state_dict(weights | {POSITIONS: table[0]})
    return resized


def _normalisation(processor: Any) -> tuple[list[float], list[float]]:
    if getattr(processor, "do_normalize", False):
        return processor.image_mean, processor.image_std
    return [0.0] * 3, [1.0] * 3


def _prepares_alike(processor: Any, geometry: Geometry, mean: Any, std: Any) -> bool:
    """Processors have many quirks, so the two are compared on a smooth picture."""
    noise = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
    image = Image.fromarray(noise).resize((640, 480), Image.Resampling.BICUBIC)
    theirs = processor(image, return_tensors="pt").pixel_values[0].permute(1, 2, 0).numpy()
    ours = (to_square(image, geometry) / 255 - mean) / std
    return ours.shape == theirs.shape and abs(ours - theirs).mean() < TOLERANCE


def _geometry(processor: Any) -> Geometry:
    edge = processor.size.get("shortest_edge")
    interpolation = Image.Resampling(processor.resample).name.lower()
    size = resize = edge or processor.size["height"]
    if getattr(processor, "do_center_crop", False):
        size = processor.crop_size["height"]
    elif getattr(processor, "crop_pct", None):  # ConvNeXt's and ResNet's, which squash from 384 up
        resize, edge = (int(size / processor.crop_pct), edge) if size < 384 else (size, None)
    return Geometry(size=size, resize=resize, squash=not edge, interpolation=interpolation)
