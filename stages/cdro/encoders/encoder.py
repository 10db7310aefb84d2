"""Running a backbone over many images. Those whose features are in the cache are not run again."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from cdro.core.arrays import PENULTIMATE, Floats, Ints, Pixels, chunks
from cdro.data.image_sets import Images, decoded
from cdro.encoders.backbone import OF_INPUT, Backbone
from cdro.encoders.compute import HAS_OPENVINO, Compute, fast_integers
from cdro.encoders.features import gather, regrouped
from cdro.encoders.pixels import of_input
from cdro.encoders.settings import ComputeSettings
from cdro.runtime.fingerprint import code_behind, digest
from cdro.runtime.parallel import THREADS, in_parallel, progress
from cdro.storage.cache import open_cache

if TYPE_CHECKING:
    from cdro.encoders.openvino_runner import OpenVinoRunner
    from cdro.encoders.torch_runner import TorchRunner

BLOCK = 4096  # images that are looked up in the cache, and then held in memory, together
STORED = 64  # images in one of the cache's transactions, which a kill would lose


class Encoder:
    def __init__(self, backbone: Backbone, settings: ComputeSettings, every_depth: bool = True):
        self.backbone, self.geometry = backbone, backbone.architecture.geometry
        self.compute, self.every_depth = Compute.choose(settings, backbone), every_depth
        self.layers = backbone.architecture.depths if every_depth else [PENULTIMATE]
        on_cpu = self.compute.device == "cpu"
        runnable = HAS_OPENVINO and backbone.graph is not None
        self.by_graph = on_cpu and runnable and not self.compute.compile
        fast = fast_integers() if self.by_graph and settings.precision == "auto" else None
        survives = fast in backbone.architecture.integers
        self.precision = fast if fast and survives else self.compute.dtype
        # A CPU is fastest when a batch's activations fit in its cache, and a GPU when it is full.
        pixels = 2**17 if self.by_graph else 2**18 if on_cpu else 2**23
        self.batch_size = max(pixels // self.geometry.size**2, 1)
        self.encoded = 0  # images that were not in the cache

    def __getstate__(self) -> dict[str, object]:
        """A compiled graph cannot be sent to another process, which makes its own."""
        return {
            name: value for name, value in vars(self).items() if name not in ("openvino", "bar")
        }

    @cached_property
    def openvino(self) -> "OpenVinoRunner":
        from cdro.encoders.openvino_runner import OpenVinoRunner

        # Every depth, whichever are wanted, since a graph with other outputs rounds differently.
        depths = self.backbone.architecture.depths
        return OpenVinoRunner(self.backbone, depths, self.precision, self.batch_size)

    @cached_property
    def torch(self) -> "TorchRunner":
        from cdro.encoders.torch_runner import TorchRunner

        return TorchRunner(self.backbone, self.layers, self.compute, self.batch_size)

    @cached_property
    def key(self) -> str:
        """A hash of all that decides an image's features, apart from the image."""
        code = code_behind(__file__)
        arithmetic = self.precision, self.compute.arithmetic
        return digest(self.backbone.digest(), self.layers, arithmetic, code)

    def __call__(self, images: Pixels) -> dict[str, Floats]:
        """Pooled features, from the input to the penultimate layer."""
        batches = (images[part] for part in chunks(len(images), self.batch_size))
        return gather(self.each(batches, len(images)))

    def each(self, batches: Iterable[Pixels], count: int) -> Iterator[dict[str, Floats]]:
        """The features of each batch. They hold `count` images in all, and `batch_size` at most."""
        if not count:
            return
        plain = of_input if self.every_depth else lambda _: {}
        if self.by_graph:
            run = self.openvino.prepared(count)
            for done in in_parallel(lambda batch: (plain(batch), run(batch)), batches, THREADS):
                yield from (own | {d: found[d] for d in self.layers} for own, found in done)
            return
        from cdro.encoders.tuning import tuned_process

        with tuned_process():
            for ready in in_parallel(lambda batch: (batch, plain(batch)), batches, 2):
                yield from (found | self.torch(batch) for batch, found in ready)

    def encode(self, images: Images, rows: Ints | None = None) -> Iterator[dict[str, Floats]]:
        """The features of `rows`, or of all the images, in order and a block at a time."""
        rows, world = np.arange(len(images)) if rows is None else rows, self.compute.world
        where = str(self.compute).replace(self.compute.dtype, self.precision)
        with progress(f"Encoding ({where})", len(rows)) as self.bar:
            for part in chunks(len(rows), BLOCK * world.size):
                block = rows[part]
                own = self._block(images, block[world.share(len(block))])
                yield {
                    d: world.gather_array(a, len(block), self.compute.device)
                    for d, a in own.items()
                }
            self.bar.set_postfix_str(f"{self.encoded:,} new")

    def _block(self, images: Images, rows: Ints) -> dict[str, Floats]:
        # LeNet computes an image's features sooner than the cache can store them.
        if self.backbone.architecture.library == "lenet":
            return gather(self._run(images, rows))
        keys = [f"{self.key} {images.digest(row)}" for row in rows]
        with open_cache() as cache:
            with cache.transact(retry=True):
                entries = [cache.get(key) for key in keys]
            missing = [place for place, entry in enumerate(entries) if entry is None]
            self.bar.update((len(rows) - len(missing)) * self.compute.world.size)
            batches, places = self._run(images, rows[missing]), iter(missing)
            for new in regrouped(batches, -(-STORED // self.batch_size)):
                with cache.transact(retry=True):
                    for number, place in enumerate(islice(places, len(new[PENULTIMATE]))):
                        one = {d: np.ascontiguousarray(a[[number]]) for d, a in new.items()}
                        cache[keys[place]] = entries[place] = safetensors.numpy.save(one)
        found = gather(map(safetensors.numpy.load, entries))
        return {depth: found[depth] for depth in (*OF_INPUT, *self.layers) if depth in found}

    def _run(self, images: Images, rows: Ints) -> Iterator[dict[str, Floats]]:
        for found in self.each(decoded(images, rows, self.geometry, self.batch_size), len(rows)):
            yield found
            self.encoded += (done := len(found[PENULTIMATE]) * self.compute.world.size)
            self.bar.update(done)
