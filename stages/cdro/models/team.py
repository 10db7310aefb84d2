"""The processes that torchrun started, or this one alone. Each takes a share of every batch."""

import atexit
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls()
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """The rows to work on. Not all networks take an empty batch, so an idle process repeats one."""
        start, stop = self._bounds(count)
        return slice(start, max(stop, start + 1))

    def _bounds(self, count: int) -> tuple[int, int]:
        return count * self.rank // self.size, count * (self.rank + 1) // self.size

    def gather(self, own: Tensor, count: int) -> Tensor:
        """Every process's share of `count` rows, in order. Gradients reach this one's share."""
        if self.size == 1:
            return own
        (start, stop), whole = self._bounds(count), own.new_zeros(count, *own.shape[1:])
        own = own[: stop - start]
        whole[start:stop] = own.detach()
        distributed.all_reduce(whole)
        return torch.cat([whole[:start], own, whole[stop:]])

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def follow(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by the leader's."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor, 0)

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()
