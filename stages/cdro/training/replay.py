"""Replaying a training step's recorded kernels. On small batches a GPU otherwise waits for Python."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any
from warnings import catch_warnings

import torch
from torch import Tensor, nn

from cdro.core.arrays import PENULTIMATE
from cdro.encoders.compute import Compute
from cdro.encoders.tuning import autocast

Forward = Callable[[Tensor], dict[str, Tensor]]


class Last(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return {PENULTIMATE: self.body(pixels)[PENULTIMATE]}


def replayed(body: nn.Module, pixels: Tensor, compute: Compute) -> Forward:
    """`body`, which replays its forward and backward passes when it trains on a batch like `pixels`."""
    state, last = deepcopy(body.state_dict()), Last(body).train()
    graphed: Any = body
    with autocast(compute), torch.cuda.device(compute.device), catch_warnings(action="ignore"):
        if _can_record(last, pixels):
            graphed = torch.cuda.make_graphed_callables(last, (pixels,), allow_unused_input=True)
    body.load_state_dict(state)  # the trials have moved the running statistics
    return lambda batch: (graphed if body.training and len(batch) == len(pixels) else body)(batch)


def _can_record(last: Last, pixels: Tensor) -> bool:
    """The passes must never wait for the GPU, and a recording keeps their memory to itself."""
    mode = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        last(pixels)[PENULTIMATE].sum().backward()
    except RuntimeError:  # any fault but a wait comes again
        return False
    finally:
        torch.cuda.set_sync_debug_mode(mode)
        last.zero_grad()
    return torch.cuda.mem_get_info(pixels.device)[0] > 2 * torch.cuda.memory_reserved(pixels.device)
