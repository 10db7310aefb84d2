"""Backbones from timm."""

from pathlib import Path
from typing import Any, cast

import timm
from timm.data import resolve_model_data_config  # type: ignore[attr-defined]
from torch import Tensor, nn

from cdro.core.arrays import PENULTIMATE
from cdro.core.errors import CdroError
from cdro.data.images import Geometry
from cdro.encoders.backbone import spread


class TimmLayers(nn.Module):
    def __init__(self, config: dict[str, Any], model: Any = None) -> None:
        super().__init__()
        if not timm.is_model(config["name"]):  # timm would fetch the description of any other
            raise CdroError(f"{config['name']} is not one of the architectures that timm has.")
        self.model = cast(Any, model or timm.create_model(config["name"], num_classes=0))
        if "size" in config:  # a vision transformer's positions are resampled to it
            self.model.set_input_size(img_size=(config["size"],) * 2)
        self.taps = spread(len(self.model.feature_info))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        last, maps = self.model.forward_intermediates(images, indices=self.taps)
        depths = {f"block{tap}": found for tap, found in zip(self.taps, maps, strict=True)}
        return depths | {PENULTIMATE: self.model.forward_head(last, pre_logits=True)}


def pretrained(
    name: str, weights: Path | None, side: int | None
) -> tuple[nn.Module, dict[str, Any]]:
    """The layers, and the fields of their `Architecture`. `weights` replaces the hub's."""
    name = name.removeprefix("timm/")
    overlay = {"file": str(weights), "custom_load": weights.suffix == ".npz"} if weights else None
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0)
    data = resolve_model_data_config(model)
    _, height, size = data["input_size"]
    if height != size or data["crop_mode"] == "border" or data["crop_pct"] > 1:
        cause = f"model.backbone: {name} takes padded or oblong images, not cropped squares."
        raise CdroError(cause, "Choose another backbone.")
    resize, squash = int(size / data["crop_pct"]), data["crop_mode"] == "squash"
    method = data["interpolation"]
    geometry = Geometry(size=size, resize=resize, squash=squash, interpolation=method)
    config: dict[str, Any] = {"name": name}
    config |= {"size": side} if side and hasattr(model, "set_input_size") else {}
    about = {"library": "timm", "config": config, "mean": data["mean"], "std": data["std"]}
    return TimmLayers(config, model), about | {"geometry": geometry}
