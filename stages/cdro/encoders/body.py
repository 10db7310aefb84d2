"""A backbone as a network: pixels in, and features at several depths out."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad

from cdro.encoders.backbone import CORNERS, LAYOUT, Architecture, Backbone

BANDS, CHANNELS = 4, 64  # of the layout


class Body(nn.Module):
    gain: Tensor
    offset: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        about, self.graph = backbone.architecture, backbone.graph
        self.architecture = about
        self.layers = _build(about)
        if arrays := backbone.weights:
            self.layers.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
        # Whole images, since broadcasting three numbers over channels-last pixels is not vectorised.
        ones = torch.ones(1, 3, about.geometry.size, about.geometry.size)
        mean, std = (ones * torch.tensor(v)[:, None, None] for v in (about.mean, about.std))
        self.register_buffer("gain", 1 / (255 * std), persistent=False)
        self.register_buffer("offset", -mean / std, persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """`pixels` is (images, 3, size, size), from 0 to 255. The last depth is `penultimate`."""
        depths: dict[str, Tensor] = self.layers(torch.addcmul(self.offset, pixels, self.gain))
        return depths

    def as_backbone(self) -> Backbone:
        weights = {name: value.cpu().numpy() for name, value in self.layers.state_dict().items()}
        return Backbone(self.architecture, weights, self.graph)


def _build(architecture: Architecture) -> nn.Module:
    """The layers alone. Nothing is downloaded, and no code comes from the description."""
    if architecture.library == "timm":
        from cdro.encoders.timm_layers import TimmLayers

        return TimmLayers(architecture.config)
    if architecture.library == "transformers":
        from cdro.encoders.transformers_layers import TransformersLayers

        return TransformersLayers(architecture.config)
    return LeNet()


def as_pixels(images: Tensor) -> Tensor:
    """Stored images, uint8 with the colours last, as a body takes them. They stay channels-last."""
    return images.permute(0, 3, 1, 2).float()


class Pooled(nn.Module):
    """From stored images to a body's features at each of `depths`."""

    def __init__(self, body: Body, depths: list[str]) -> None:
        super().__init__()
        self.body, self.depths = body, depths

    def forward(self, images: Tensor) -> list[Tensor]:
        activations = self.body(as_pixels(images))
        early = [found for found in activations.values() if found.ndim == 4][:2]
        return [
            pool(activations[d]) if d in activations else OF_EARLY_BLOCK[d](early[-1])
            for d in self.depths
        ]


def for_inference(backbone: Backbone, depths: list[str]) -> Pooled:
    with torch.random.fork_rng([]):  # building layers draws from the caller's random state
        return Pooled(Body(backbone), depths).eval()


def pool(activations: Tensor) -> Tensor:
    """(images, width): each channel's mean over the positions, where a depth has positions."""
    return activations.float().mean((2, 3)) if activations.ndim == 4 else activations.float()


def corners(early: Tensor) -> Tensor:
    """Each channel's peak in the four corners. A mean would drown a small stamp."""
    reach = max(early.shape[3] // 6, 1)
    rows = torch.cat([early[:, :, :reach], early[:, :, -reach:]], 2)
    return torch.cat([rows[..., :reach], rows[..., -reach:]], 3).amax((2, 3)).float()


def layout(early: Tensor) -> Tensor:
    """What is where: means over a grid, with mirrored cells added together, and channels too."""
    grid = _bands(_bands(early.float(), 2), 3)
    grid = pad(grid, [0, 0, 0, 0, 0, -grid.shape[1] % CHANNELS]).unflatten(1, (-1, CHANNELS)).sum(1)
    return (grid + grid.flip(3))[..., : BANDS // 2].mT.flatten(1)


def _bands(maps: Tensor, axis: int) -> Tensor:
    """As adaptive pooling, which ONNX has only for sides that divide evenly."""
    side = maps.shape[axis]
    edges = [(n * side // BANDS, -(-(n + 1) * side // BANDS)) for n in range(BANDS)]
    return torch.stack([maps.narrow(axis, a, b - a).mean(axis) for a, b in edges], axis)


OF_EARLY_BLOCK = {CORNERS: corners, LAYOUT: layout}


def _halved(maps: Tensor) -> Tensor:
    """Max pooling. torch's also notes where each maximum was, which only gradients need."""
    if maps.requires_grad:
        return max_pool2d(maps, 2)
    rows = torch.maximum(maps[:, :, ::2], maps[:, :, 1::2])
    return torch.maximum(rows[..., ::2], rows[..., 1::2])


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 6, 5)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.fc1 = nn.Linear(16 * 5 * 5, 120)
        self.fc2 = nn.Linear(120, 84)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        # ReLU commutes with max pooling, and after it has a quarter of the work.
        conv1 = _halved(self.conv1(images)).relu()
        conv2 = _halved(self.conv2(conv1)).relu()
        fc1 = self.fc1(conv2.flatten(1)).relu()
        return {"conv1": conv1, "conv2": conv2, "fc1": fc1, "penultimate": self.fc2(fc1).relu()}
