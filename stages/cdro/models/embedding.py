"""Running a body over many images."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cdro.arrays import Array, Floats, Ints, Pixels, chunks
from cdro.models.backbone import Backbone
from cdro.models.body import Body
from cdro.models.compute import Compute, tune_process
from cdro.models.features import PENULTIMATE, rows_done, save_features
from cdro.models.graph import faithful_runner
from cdro.models.pooling import Pooled, of_input
from cdro.progress import progress
from cdro.resume import place_for
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings

LONG_JOB = 1000 * 224**2  # pixels, from which onnxruntime repays the seconds that it takes to start
LARGEST_GRAPH = 200_000_000  # weights; the export holds several copies of them


class Embedder:
    def __init__(
        self, backbone: Backbone, weights: Path, settings: ComputeSettings, every_depth: bool = True
    ) -> None:
        self.compute = compute = Compute.choose(settings, backbone)
        self.backbone, self.weights, self.every_depth = backbone, weights, every_depth
        self.depths = backbone.depths if every_depth else [PENULTIMATE]
        with torch.random.fork_rng([]):  # building layers draws from the caller's random state
            self.network = Pooled(Body(backbone, weights), self.depths).to(compute.device).eval()
        for layer in self.network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(compute.dtype)  # or autocast would, for every batch
        if compute.compile:
            self.network.compile()
        self.graph: Callable[[Array], list[Array]] | None = None
        # A CPU is fastest when a batch's activations fit in its cache, and a GPU when it is full.
        pixels = 2**18 if compute.device.type == "cpu" else 2**23
        self.share = max(pixels // backbone.geometry.size**2, 1)
        self.batch_size = self.share * compute.team.size

    def expect(self, count: int) -> None:
        """Get ready for this many images.

        On a CPU in float32, onnxruntime fuses convolutions with what follows them, and runs a
        convolutional network a fifth faster than torch. Transformers gain nothing.
        """
        compute, size = self.compute, self.backbone.geometry.size
        plain = compute.device.type == "cpu" and compute.dtype == torch.float32
        if self.graph or count * size**2 < LONG_JOB or compute.compile or not plain:
            return
        weights = sum(weight.numel() for weight in self.network.parameters())
        kernels = sum(weight.numel() for weight in self.network.parameters() if weight.ndim == 4)
        if 2 * kernels > weights and weights < LARGEST_GRAPH:
            shape = self.share, size, size, 3
            images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
            self.graph = faithful_runner(self.network, torch.from_numpy(images), self.depths)

    @torch.inference_mode()
    def __call__(self, images: Pixels) -> dict[str, Floats]:
        """One batch's pooled features, from the input to the penultimate layer.

        A short batch is filled up, since kernels round differently by shape, and an image's result
        should not depend on its place in the list.
        """
        count, team = len(images), self.compute.team
        full = np.pad(images, [(0, self.batch_size - count), (0, 0), (0, 0), (0, 0)])
        own = torch.from_numpy(full[team.share(len(full))]).to(self.compute.device)
        with self.compute.autocast():
            found = (
                map(torch.from_numpy, self.graph(own.numpy())) if self.graph else self.network(own)
            )
        depths = (of_input(own) if self.every_depth else {}) | dict(
            zip(self.depths, found, strict=True)
        )
        return {d: team.gather(a, len(full))[:count].cpu().numpy() for d, a in depths.items()}

    def batches(
        self, batches: Iterable[Pixels], total: int, done: int = 0
    ) -> Iterator[dict[str, Floats]]:
        tune_process()
        self.expect(total)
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
