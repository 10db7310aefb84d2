"""Running a body over many images."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from cdro.arrays import Floats, Ints, Pixels, chunks
from cdro.models.backbone import Backbone
from cdro.models.body import Body, as_pixels
from cdro.models.compute import Compute, tune_process
from cdro.models.features import PENULTIMATE, rows_done, save_features
from cdro.progress import progress
from cdro.resume import place_for
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings


class Embedder:
    def __init__(
        self, backbone: Backbone, weights: Path, settings: ComputeSettings, every_depth: bool = True
    ) -> None:
        self.compute = compute = Compute.choose(settings, backbone)
        self.backbone, self.weights, self.every_depth = backbone, weights, every_depth
        with torch.random.fork_rng([]):  # building layers draws from the caller's random state
            self.body = Body(backbone, weights).to(compute.device).eval()
        for layer in self.body.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(compute.dtype)  # or autocast would, for every batch
        if compute.compile:
            self.body.compile()
        # A CPU is fastest when a batch's activations fit in its cache, and a GPU when it is full.
        pixels = 2**18 if compute.device.type == "cpu" else 2**23
        self.batch_size = max(pixels // backbone.geometry.size**2, 1) * compute.team.size

    @torch.inference_mode()
    def __call__(self, images: Pixels) -> dict[str, Floats]:
        """One batch's pooled features, from the input to the penultimate layer.

        A short batch is filled up, since kernels round differently by shape, and an image's result
        must not depend on its company.
        """
        count, team = len(images), self.compute.team
        full = np.pad(images, [(0, self.batch_size - count), (0, 0), (0, 0), (0, 0)])
        pixels = as_pixels(torch.from_numpy(full[team.share(len(full))]).to(self.compute.device))
        with self.compute.autocast():
            depths = self.body(pixels)
        if self.every_depth:
            colour = pool(pixels)
            hue = colour - colour.mean(1, keepdim=True)  # the same on any grey backdrop
            depths = {"input": colour, "hue": hue, "spectrum": spectrum(pixels), **depths}
        else:
            depths = {PENULTIMATE: depths[PENULTIMATE]}
        return {d: team.gather(pool(a), len(full))[:count].cpu().numpy() for d, a in depths.items()}

    def batches(
        self, batches: Iterable[Pixels], total: int, done: int = 0
    ) -> Iterator[dict[str, Floats]]:
        tune_process()
        action = f"Resuming at image {done:,}" if done else "Embedding"
        with progress(f"{action} ({self.compute})", total, done=done) as bar:
            for batch in batches:
                yield self(batch)
                bar.update(len(batch))

    def rows(self, images: Rows, rows: Ints, done: int = 0) -> Iterator[dict[str, Floats]]:
        parts = chunks(len(rows) - done, self.batch_size)
        return self.batches((images[rows[done:][part]] for part in parts), len(rows), done)

    def store(self, images: Path, folder: Path, scratch: Path) -> None:
        """Write the features of every image in a .npy file, going on from any kept in `scratch`."""
        place = place_for(scratch, self.backbone, self.weights, images, str(self.compute))
        array, done = Rows(images), rows_done(place)
        self.compute.team.wait()
        batches = self.rows(array, np.arange(len(array)), done)
        if self.compute.team.leads:
            save_features(folder, len(array), batches, place)
        else:
            deque(batches, maxlen=0)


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
