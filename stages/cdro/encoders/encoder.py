"""Running a backbone over many images. Those whose features are in the cache are not run again."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from cdro.core.arrays import PENULTIMATE, Floats, Ints, Pixels, chunks
from cdro.data.image_sets import Images, decoded
from cdro.encoders.backbone import OF_INPUT, Backbone
from cdro.encoders.body import Body, Pooled, of_input
from cdro.encoders.compute import Compute, Halving, tuned_process
from cdro.encoders.features import gather
from cdro.encoders.graph import Runner, faithful_runner
from cdro.encoders.settings import ComputeSettings
from cdro.runtime.fingerprint import code_behind, digest
from cdro.runtime.parallel import progress
from cdro.storage.cache import open_cache

LONG_JOB = 1000 * 224**2  # pixels, from which onnxruntime repays the seconds that it takes to start
LARGEST_GRAPH = 200_000_000  # weights; the export holds several copies of them
BLOCK = 4096  # images that are looked up in the cache, and then held in memory, together


class Encoder:
    def __init__(self, backbone: Backbone, settings: ComputeSettings, every_depth: bool = True):
        self.backbone, self.geometry = backbone, backbone.architecture.geometry
        self.compute, self.every_depth = Compute.choose(settings, backbone), every_depth
        self.layers = backbone.architecture.depths if every_depth else [PENULTIMATE]
        self.graph: Runner | None = None
        # A CPU is fastest when a batch's activations fit in its cache, and a GPU when it is full.
        pixels = 2**18 if self.compute.device.type == "cpu" else 2**23
        self.batch_size = max(pixels // self.geometry.size**2, 1)
        self.halving = Halving(self.batch_size)
        self.encoded = 0  # images that were not in the cache

    @cached_property
    def network(self) -> nn.Module:
        with torch.random.fork_rng([]):  # building layers draws from the caller's random state
            network = Pooled(Body(self.backbone), self.layers).to(self.compute.device).eval()
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(self.compute.dtype)  # once, where autocast would cast for every batch
        if self.compute.compile:
            network.compile()
        return network

    @cached_property
    def key(self) -> str:
        """A hash of all that decides an image's features, apart from the image."""
        code = code_behind(__file__)
        return digest(self.backbone.digest(), self.layers, self.compute.arithmetic, code)

    def expect(self, count: int) -> None:
        """Get ready for this many images.

        On a CPU in float32, onnxruntime fuses convolutions with what follows them, and runs a
        convolutional network a fifth faster than torch. Transformers gain nothing.
        """
        compute, size = self.compute, self.geometry.size
        plain = compute.device.type == "cpu" and compute.dtype == torch.float32
        if self.graph or count * size**2 < LONG_JOB or compute.compile or not plain:
            return
        weights = sum(weight.numel() for weight in self.network.parameters())
        kernels = sum(weight.numel() for weight in self.network.parameters() if weight.ndim == 4)
        if 2 * kernels > weights and weights < LARGEST_GRAPH:
            shape = self.batch_size, size, size, 3
            images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
            self.graph = faithful_runner(self.network, torch.from_numpy(images), self.layers)

    def __call__(self, images: Pixels) -> dict[str, Floats]:
        """One batch's pooled features, from the input to the penultimate layer.

        A short batch is padded, since kernels round differently by shape, and an image's features
        should not depend on its place in the list.
        """
        full = np.pad(images, [(0, self.batch_size - len(images)), (0, 0), (0, 0), (0, 0)])
        parts = self.halving(lambda part: self._features(full[part]), len(full))
        return {depth: features[: len(images)] for depth, features in gather(parts).items()}

    def _features(self, full: Pixels) -> dict[str, Floats]:
        batch, network = torch.from_numpy(full).to(self.compute.device), self.network
        with torch.inference_mode(), self.compute.autocast():
            found = map(torch.from_numpy, self.graph(full)) if self.graph else network(batch)
        depths = of_input(batch) if self.every_depth else {}
        depths |= zip(self.layers, found, strict=True)
        return {depth: features.cpu().numpy() for depth, features in depths.items()}

    def encode(self, images: Images, rows: Ints | None = None) -> Iterator[dict[str, Floats]]:
        """The features of `rows`, or of all the images, in order and a block at a time."""
        rows, world = np.arange(len(images)) if rows is None else rows, self.compute.world
        with tuned_process(), progress(f"Encoding ({self.compute})", len(rows)) as self.bar:
            for part in chunks(len(rows), BLOCK * world.size):
                block = rows[part]
                own = self._block(images, block[world.share(len(block))], len(rows) / len(block))
                tensors = {d: torch.from_numpy(a).to(self.compute.device) for d, a in own.items()}
                yield {d: world.gather(t, len(block)).cpu().numpy() for d, t in tensors.items()}
            self.bar.set_postfix_str(f"{self.encoded:,} new")

    def _block(self, images: Images, rows: Ints, scale: float) -> dict[str, Floats]:
        # LeNet computes an image's features sooner than the cache can store them.
        if self.backbone.architecture.library == "lenet":
            return gather(self._run(images, rows, scale))
        keys = [f"{self.key} {images.digest(row)}" for row in rows]
        with open_cache() as cache:
            with cache.transact(retry=True):
                entries = [cache.get(key) for key in keys]
            missing = [place for place, entry in enumerate(entries) if entry is None]
            self.bar.update((len(rows) - len(missing)) * self.compute.world.size)
            batches = self._run(images, rows[missing], scale)
            for batch, part in zip(batches, chunks(len(missing), self.batch_size), strict=True):
                with cache.transact(retry=True):
                    for number, place in enumerate(missing[part]):
                        one = {d: np.ascontiguousarray(a[[number]]) for d, a in batch.items()}
                        cache[keys[place]] = entries[place] = safetensors.numpy.save(one)
        found = gather(map(safetensors.numpy.load, entries))
        return {depth: found[depth] for depth in (*OF_INPUT, *self.layers) if depth in found}

    def _run(self, images: Images, rows: Ints, scale: float) -> Iterator[dict[str, Floats]]:
        self.expect(round(len(rows) * scale))  # `scale` is the whole job's size, in blocks
        for batch in decoded(images, rows, self.geometry, self.batch_size):
            yield self(batch)
            self.encoded += len(batch) * self.compute.world.size
            self.bar.update(len(batch) * self.compute.world.size)
