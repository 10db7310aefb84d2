"""Cutting batches out of one array, with no Python for each image."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from cdro.arrays import Array, Ints
from cdro.storage import Rows, chunks

RESIDENT_BYTES = 2**30  # an array up to this size is moved to the device whole


class Batches:
    def __init__(self, array: Array | Rows, device: torch.device) -> None:
        self.array, self.device = array, device
        fits = array.nbytes <= RESIDENT_BYTES
        self.resident = torch.from_numpy(array[:]).to(device) if fits else None

    def __call__(self, rows: Ints, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`rows` in batches of `size`: each batch's row numbers, and its part of the array."""
        numbers = torch.as_tensor(rows, device=self.device).split(size)
        if self.resident is None:
            parts = self._read_ahead([rows[part] for part in chunks(len(rows), size)])
        else:
            parts = (self.resident.index_select(0, batch) for batch in numbers)
        return zip(numbers, parts, strict=True)

    def _read_ahead(self, batches: Sequence[Ints]) -> Iterator[Tensor]:
        """Read each batch from disk while the one before it is in use."""
        with ThreadPoolExecutor(1) as reader:
            pending = [reader.submit(self._read, rows) for rows in batches[:1]]
            for following in range(1, len(batches) + 1):
                pending += [reader.submit(self._read, r) for r in batches[following:][:1]]
                yield pending.pop(0).result().to(self.device, non_blocking=True)

    def _read(self, rows: Ints) -> Tensor:
        batch = torch.from_numpy(self.array[rows])
        return batch.pin_memory() if self.device.type == "cuda" else batch
