"""A backbone with its normalisation: pixels in, activations at several depths out."""

from pathlib import Path

import torch
from torch import Tensor, nn

from cdro.arrays import Array
from cdro.models.backbone import Backbone
from cdro.models.lenet import LeNet
from cdro.storage import load_arrays


class Body(nn.Module):
    gain: Tensor
    offset: Tensor

    def __init__(self, backbone: Backbone, weights: Path) -> None:
        """An empty weights file leaves the layers at their random start."""
        super().__init__()
        self.layers = _build(backbone)
        if arrays := load_arrays(weights)[0]:
            self.layers.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
        # Whole images, since broadcasting three numbers over channels-last pixels is not vectorised.
        ones = torch.ones(1, 3, backbone.geometry.size, backbone.geometry.size)
        mean, std = (ones * torch.tensor(v).view(3, 1, 1) for v in (backbone.mean, backbone.std))
        self.register_buffer("gain", 1 / (255 * std), persistent=False)
        self.register_buffer("offset", -mean / std, persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """`pixels` is (images, 3, size, size), from 0 to 255. The last depth is `penultimate`."""
        depths: dict[str, Tensor] = self.layers(torch.addcmul(self.offset, pixels, self.gain))
        return depths

    def weights(self) -> dict[str, Array]:
        return {name: value.cpu().numpy() for name, value in self.layers.state_dict().items()}


def _build(backbone: Backbone) -> nn.Module:
    """The architecture alone. Nothing is downloaded, and no code comes from the description."""
    if backbone.library == "timm":
        from cdro.models.timm_layers import TimmLayers

        return TimmLayers(backbone.config)
    if backbone.library == "transformers":
        from cdro.models.transformers_layers import TransformersLayers

        return TransformersLayers(backbone.config)
    return LeNet()


def as_pixels(images: Tensor) -> Tensor:
    """Stored images, uint8 with the colours last, as a body takes them. They stay channels-last."""
    return images.permute(0, 3, 1, 2).float()
