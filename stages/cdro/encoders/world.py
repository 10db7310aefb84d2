"""The processes that torchrun started. One that works alone needs no torch."""

from __future__ import annotations

import atexit
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from cdro.core.arrays import Array, Ints

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class World:
    """Each process takes a share of every batch."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: str) -> Self:
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls()
        from torch import distributed

        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.startswith("cuda") else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def share(self, count: int) -> Ints:
        """This process's positions among `count`. The last one repeats, to make shares equal."""
        each = -(-count // self.size)
        return np.arange(self.rank * each, (self.rank + 1) * each).clip(max=count - 1)

    def gather(self, own: Tensor, count: int) -> Tensor:
        """All `count` rows, from every process's share. Gradients flow back into this one's."""
        if self.size == 1:
            return own
        import torch

        shares = [torch.empty_like(own) for _ in range(self.size)]
        torch.distributed.all_gather(shares, own.detach().contiguous())
        if own.requires_grad:  # DistributedDataParallel averages, and the shares' gradients add up
            own.register_hook(lambda gradient: gradient * self.size)
        shares[self.rank] = own
        return torch.cat(shares)[:count]

    def gather_array(self, own: Array, count: int, device: str) -> Array:
        if self.size == 1:
            return own
        import torch

        return self.gather(torch.from_numpy(own).to(device), count).numpy(force=True)

    def barrier(self) -> None:
        if self.size > 1:
            import torch

            torch.distributed.barrier()
