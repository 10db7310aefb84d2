"""From pixels and activations to one row of features an image."""

import torch
from torch import Tensor, nn

from cdro.models.body import Body, as_pixels
from cdro.models.depths import OF_INPUT


class Pooled(nn.Module):
    """From stored images to a body's features at each of `depths`."""

    def __init__(self, body: Body, depths: list[str]) -> None:
        super().__init__()
        self.body, self.depths = body, depths

    def forward(self, images: Tensor) -> list[Tensor]:
        activations = self.body(as_pixels(images))
        return [pool(activations[depth]) for depth in self.depths]


def of_input(images: Tensor) -> dict[str, Tensor]:
    """The features that need no backbone."""
    pixels = as_pixels(images)
    colour = pool(pixels)
    hue = colour - colour.mean(1, keepdim=True)  # the same on any grey backdrop
    return dict(zip(OF_INPUT, (colour, hue, spectrum(pixels)), strict=True))


def pool(activations: Tensor) -> Tensor:
    """(images, width): each channel's mean over the positions, where a depth has positions."""
    return activations.float().mean((2, 3)) if activations.ndim == 4 else activations.float()


def spectrum(pixels: Tensor) -> Tensor:
    """The input's strength at each spatial frequency, in 8 x 8 blocks.

    The input's mean has its colour, and this has its texture, whatever the backbone has learned.
    """
    red, green, blue = pixels.unbind(1)
    blocks = (red + green + blue).unfold(1, 8, 8).unfold(2, 8, 8)
    return torch.fft.rfft2(blocks).abs().sqrt().mean((1, 2)).flatten(1)
