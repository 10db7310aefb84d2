"""Backbones from transformers."""

import math
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel
from transformers.utils import logging

from cdro.errors import CdroError
from cdro.models.depths import spread
from cdro.models.features import PENULTIMATE
from cdro.settings.schema import Geometry


class TransformersLayers(nn.Module):
    def __init__(self, config: dict[str, Any], model: Any = None) -> None:
        super().__init__()
        self.model = model or AutoModel.from_config(AutoConfig.for_model(**config))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        output = self.model(pixel_values=images, output_hidden_states=True)
        last = output.last_hidden_state
        states = [*output.hidden_states[:-1], last]
        depths = {f"block{tap}": _as_map(states[tap]) for tap in spread(len(states))}
        # A transformer's pooler is untrained in most classifiers' checkpoints, so it is not used.
        has_class_token = last.ndim == 3 and math.isqrt(last.shape[1]) ** 2 < last.shape[1]
        pooled = last[:, 0] if has_class_token else _as_map(last).mean((2, 3))
        return depths | {PENULTIMATE: pooled}


def _as_map(state: Tensor) -> Tensor:
    """(images, channels, height, width), without the tokens that come before the patches."""
    if state.ndim == 4:
        return state
    side = math.isqrt(state.shape[1])
    return state[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)


def pretrained(name: str, weights: Path | None) -> tuple[nn.Module, dict[str, Any]]:
    """The layers, and the fields of their `Backbone`."""
    if weights:
        raise CdroError(
            f"model.weights is for timm's backbones, and {name} is from transformers.\n"
            "Save your model with save_pretrained, and give that folder as model.backbone."
        )
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(0)  # for layers that the checkpoint lacks
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    model = AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
    model = getattr(model, "vision_model", model)  # the image half of CLIP and its like
    config = model.config.to_dict()
    for unused in ("id2label", "label2id", "_name_or_path"):
        config.pop(unused, None)
    about = {
        "config": config,
        "geometry": _geometry(processor),
        "mean": processor.image_mean,
        "std": processor.image_std,
    }
    return TransformersLayers(config, model), about


def _geometry(processor: Any) -> Geometry:
    edge, interpolation = processor.size.get("shortest_edge"), Image.Resampling(processor.resample)
    size = resize = edge or processor.size["height"]
    if getattr(processor, "do_center_crop", False):
        size = processor.crop_size["height"]
    elif getattr(processor, "crop_pct", None):  # ConvNeXt's and ResNet's, which squash from 384 up
        resize, edge = (int(size / processor.crop_pct), edge) if size < 384 else (size, None)
    return Geometry(
        size=size, resize=resize, squash=not edge, interpolation=interpolation.name.lower()
    )
