"""Running a body over many images."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cdro.arrays import Floats, Ints, Pixels
from cdro.models.backbone import Backbone
from cdro.models.body import Body, as_pixels
from cdro.models.compute import Compute, tune_process
from cdro.models.features import save_features
from cdro.progress import progress
from cdro.settings.schema import ComputeSettings
from cdro.storage import Rows, chunks


class Embedder:
    def __init__(self, backbone: Backbone, weights: Path, settings: ComputeSettings) -> None:
        tune_process()
        self.compute = Compute.choose(settings, backbone)
        self.body = Body(backbone, weights).to(self.compute.device).eval()
        # A CPU is fastest when a batch's activations fit in its cache, and a GPU when it is full.
        pixels = 2**18 if self.compute.device.type == "cpu" else 2**23
        self.batch_size = max(pixels // backbone.geometry.size**2, 1)

    @torch.inference_mode()
    def __call__(self, images: Pixels) -> dict[str, Floats]:
        """One batch's pooled features, from the input to the penultimate layer."""
        pixels = as_pixels(torch.from_numpy(images).to(self.compute.device))
        with self.compute.autocast():
            depths = self.body(pixels)
        depths = {"input": pixels, "spectrum": spectrum(pixels), **depths}
        return {depth: pool(activations).cpu().numpy() for depth, activations in depths.items()}

    def batches(self, batches: Iterable[Pixels], total: int) -> Iterator[dict[str, Floats]]:
        with progress(f"Embedding ({self.compute})", total) as bar:
            for batch in batches:
                yield self(batch)
                bar.update(len(batch))

    def rows(self, images: Rows, rows: Ints) -> Iterator[dict[str, Floats]]:
        batches = (images[rows[part]] for part in chunks(len(rows), self.batch_size))
        return self.batches(batches, len(rows))

    def store(self, images: Path, folder: Path) -> None:
        """Write the features of every image in a .npy file."""
        array = Rows(images)
        save_features(folder, len(array), self.rows(array, np.arange(len(array))))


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
