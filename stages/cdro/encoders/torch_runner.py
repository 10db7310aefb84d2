"""Running a backbone in torch: on a GPU, and on a CPU for one that has no graph."""

from contextlib import nullcontext
from functools import cached_property

import torch
from torch import nn

from cdro.core.arrays import Floats, Pixels
from cdro.encoders.backbone import Backbone
from cdro.encoders.body import for_inference
from cdro.encoders.compute import Compute
from cdro.encoders.features import gather
from cdro.encoders.pixels import padded
from cdro.encoders.tuning import Halving, autocast, full_float32


class TorchRunner:
    def __init__(self, backbone: Backbone, depths: list[str], compute: Compute, size: int) -> None:
        self.backbone, self.depths, self.compute, self.size = backbone, depths, compute, size
        self.halving = Halving(size)

    @cached_property
    def network(self) -> nn.Module:
        network = for_inference(self.backbone, self.depths).to(self.compute.device)
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):  # once, and not by autocast for each batch
                layer.to(getattr(torch, self.compute.dtype))
        if self.compute.compile:
            network.compile()
        return network

    def __call__(self, images: Pixels) -> dict[str, Floats]:
        full = padded(images, self.size)
        parts = self.halving(lambda part: self._features(full[part]), len(full))
        return {depth: features[: len(images)] for depth, features in gather(parts).items()}

    def _features(self, images: Pixels) -> dict[str, Floats]:
        batch, network = torch.tensor(images, device=self.compute.device), self.network
        exact = self.compute.kind == "cuda" and not self.compute.compile
        with (
            torch.inference_mode(),
            autocast(self.compute),
            full_float32() if exact else nullcontext(),
        ):
            found = network(batch)
        return {depth: own.cpu().numpy() for depth, own in zip(self.depths, found, strict=True)}
