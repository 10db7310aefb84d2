"""Where a network runs: on which device, in what precision, and in how many processes."""

import atexit
import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed
from torch.backends.cpu import get_cpu_capability

from cdro.core.arrays import Ints, chunks
from cdro.core.errors import CdroError
from cdro.encoders.backbone import Backbone
from cdro.encoders.settings import ComputeSettings

Out = TypeVar("Out")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4  # mallopt's options, from malloc.h


@dataclass(frozen=True)
class World:
    """The processes that torchrun started, or this one alone. Each takes a share of every batch."""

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

    def share(self, count: int) -> Ints:
        """This process's positions among `count`. The last one repeats, to make shares equal."""
        each = -(-count // self.size)
        return np.arange(self.rank * each, (self.rank + 1) * each).clip(max=count - 1)

    def gather(self, own: Tensor, count: int) -> Tensor:
        """All `count` rows, from every process's share. Gradients flow back into this one's."""
        if self.size == 1:
            return own
        shares = [torch.empty_like(own) for _ in range(self.size)]
        distributed.all_gather(shares, own.detach().contiguous())
        if own.requires_grad:  # DistributedDataParallel averages, and the shares' gradients add up
            own.register_hook(lambda gradient: gradient * self.size)
        shares[self.rank] = own
        return torch.cat(shares)[:count]

    def barrier(self) -> None:
        if self.size > 1:
            distributed.barrier()


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    compile: bool = False
    world: World = field(default_factory=World)

    @classmethod
    def choose(cls, settings: ComputeSettings, backbone: Backbone | None) -> Self:
        device = choose_device(settings.device)
        if device.type == "cuda" and settings.torchrun:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", device.index or 0)))
            torch.cuda.set_device(device)
        # Without the setting, any torchrun job is the caller's own, and not ours to join.
        world = World.join(device) if settings.torchrun else World()
        if settings.precision == "auto":
            # LeNet's layers are too small to repay the casts.
            large = backbone is not None and backbone.architecture.library != "lenet"
            halve = large and has_fast_bfloat16(device)
        else:
            halve = settings.precision == "bfloat16"
        dtype = torch.bfloat16 if halve else torch.float32
        return cls(device, dtype, settings.compile, world)

    @property
    def arithmetic(self) -> tuple[object, ...]:
        """What decides how numbers are rounded. Devices of one model compute alike."""
        on_gpu = self.device.type == "cuda"
        chip = torch.cuda.get_device_name(self.device) if on_gpu else get_cpu_capability()
        return self.device.type, chip, self.dtype, self.compile

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        processes = f", {self.world.size} processes" if self.world.size > 1 else ""
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}{processes}"


def choose_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name == "auto":
        return best if _runs_on(best) else torch.device("cpu")
    device = torch.device(name)
    if device.type != best.type or (device.index or 0) >= torch.accelerator.device_count():
        raise CdroError(f"compute.device: torch finds no {device} here. Set it to auto.")
    if not _runs_on(device):
        advice = "Install a build that supports it, or set it to cpu."
        raise CdroError(f"compute.device: this build of torch cannot run on {device}.", advice)
    return device


def _runs_on(device: torch.device) -> bool:
    """torch also lists GPUs that it has no kernels for."""
    try:
        return bool(torch.ones(1, device=device).neg().item() < 0)
    except RuntimeError:
        return False


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Halving:
    """Runs a batch in parts, which are made smaller for good when a GPU runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __call__(self, work: Callable[[slice], Out], count: int) -> list[Out]:
        while True:
            try:
                return [work(part) for part in chunks(count, self.size)]
            except torch.OutOfMemoryError as error:
                if min(self.size, count) == 1:
                    advice = (
                        "Free some of its memory, use smaller images, or set compute.device=cpu."
                    )
                    raise CdroError(
                        "The GPU has too little memory for one image.", advice
                    ) from error
                self.size = -(-min(self.size, count) // 2)


@contextmanager
def tuned_process() -> Iterator[None]:
    """Speed-ups that affect the whole process, and so are undone afterwards."""
    benchmark, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    # A confident model's gradients underflow, and a CPU is very slow on denormal numbers.
    torch.set_flush_denormal(True)
    libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if libc:  # keep freed activations, or every step faults their pages in from the kernel again
        libc.mallopt(M_TRIM_THRESHOLD, -1)
        libc.mallopt(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = benchmark
        torch.set_flush_denormal(False)
        if libc:  # the values that glibc's own tuning settles on
            libc.mallopt(M_TRIM_THRESHOLD, 2**26)
            libc.mallopt(M_MMAP_THRESHOLD, 2**25)
            libc.mallopt(M_MMAP_MAX, 2**16)
            libc.malloc_trim(0)
