"""Cutting batches out of one array, with no Python for each image."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from cdro.arrays import Array, Ints, chunks
from cdro.models.compute import Compute
from cdro.rows import Rows

RESIDENT_BYTES = 2**30  # an array up to this size, or to a quarter of a GPU, is moved there whole
Batch = TypeVar("Batch", Ints, Tensor)


class Batches:
    def __init__(self, array: Array | Rows, compute: Compute) -> None:
        self.array, self.device, self.team = array, compute.device, compute.team
        self.resident = None
        if array.nbytes <= RESIDENT_BYTES:
            self.resident = torch.from_numpy(array[:]).to(self.device)
        elif (
            self.device.type == "cuda"
            and array.nbytes < torch.cuda.mem_get_info(self.device)[0] / 4
        ):
            self.resident = torch.empty(
                array.shape, dtype=self._read(slice(0)).dtype, device=self.device
            )
            for part in chunks(len(array), 1024):
                self.resident[part] = self._read(part)

    def __call__(self, rows: Ints, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`rows` in batches of `size`: each batch's row numbers, and this process's share of it."""
        numbers = torch.as_tensor(rows, device=self.device).split(size)
        if self.resident is None:
            parts = self._read_ahead([self._own(rows[part]) for part in chunks(len(rows), size)])
        else:
            parts = (self.resident.index_select(0, self._own(batch)) for batch in numbers)
        return zip(numbers, parts, strict=True)

    def _own(self, batch: Batch) -> Batch:
        return batch if self.team.size == 1 else batch[self.team.share(len(batch))]

    def _read_ahead(self, batches: Sequence[Ints]) -> Iterator[Tensor]:
        """Read each batch from disk while the one before it is in use."""
        with ThreadPoolExecutor(1) as reader:
            pending = [reader.submit(self._read, rows) for rows in batches[:1]]
            for following in range(1, len(batches) + 1):
                pending += [reader.submit(self._read, r) for r in batches[following:][:1]]
                yield pending.pop(0).result().to(self.device, non_blocking=True)

    def _read(self, rows: Ints | slice) -> Tensor:
        batch = torch.from_numpy(self.array[rows])
        return batch.pin_memory() if self.device.type == "cuda" else batch
