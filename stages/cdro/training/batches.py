"""Cutting batches out of one array, with no Python for each image."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.cuda import mem_get_info

from cdro.core.arrays import Array, Ints, chunks
from cdro.encoders.compute import Compute
from cdro.runtime.parallel import in_parallel
from cdro.storage.rows import Rows

RESIDENT_BYTES = 2**30  # an array up to this size, or to a quarter of a GPU, is moved there whole


class Batches:
    def __init__(self, array: Array | Rows, compute: Compute) -> None:
        self.array, self.device, self.world = array, torch.device(compute.device), compute.world
        self.resident = None
        if array.nbytes <= RESIDENT_BYTES:
            self.resident = torch.from_numpy(array[:]).to(self.device)
        elif self.device.type == "cuda" and 4 * array.nbytes < mem_get_info(self.device)[0]:
            self.resident = self._read(slice(0)).new_empty(array.shape, device=self.device)
            for part in chunks(len(array), 1024):
                self.resident[part] = self._read(part)

    def __call__(self, rows: Ints, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`rows` in batches of `size`: each batch's row numbers, and this process's share of it."""
        numbers = torch.as_tensor(rows, device=self.device).split(size)
        shares = [*map(self.share, numbers)]
        if self.resident is None:
            own = [part.cpu().numpy() for part in shares]
            read = in_parallel(self._read, own, 1)  # each while the one before it is in use
            parts = (batch.to(self.device, non_blocking=True) for (batch,) in read)
        else:
            parts = (self.resident.index_select(0, part) for part in shares)
        return zip(numbers, parts, strict=True)

    def share(self, batch: Tensor) -> Tensor:
        return batch[self.world.share(len(batch))] if self.world.size > 1 else batch

    def _read(self, rows: Ints | slice) -> Tensor:
        batch = torch.from_numpy(self.array[rows])
        return batch.pin_memory() if self.device.type == "cuda" else batch
