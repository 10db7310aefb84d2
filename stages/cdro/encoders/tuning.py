"""Getting the most out of torch, on a GPU that may be small and on a CPU."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

from cdro.core.arrays import chunks
from cdro.core.errors import CdroError
from cdro.encoders.compute import Compute

Out = TypeVar("Out")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4  # mallopt's options, from malloc.h


def autocast(compute: Compute) -> torch.autocast:
    """Each weight is cast once in a pass anyway, and a cached cast cannot be replayed."""
    return torch.autocast(compute.kind, torch.bfloat16, compute.dtype == "bfloat16", False)


class Shared:
    """Settings of the whole process: made by the first thread to enter, and undone by the last."""

    def __init__(self, settings: Callable[[], Iterator[None]]) -> None:
        self.settings, self.users = contextmanager(settings), 0
        self.lock, self.stack = threading.Lock(), ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.stack.enter_context(self.settings())
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.stack.close()


@Shared
def full_float32() -> Iterator[None]:
    """A GPU's convolutions otherwise round float32 to 10 bits, and differ from a CPU's by 0.3%."""
    convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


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
    # A confident model's gradients underflow, and a CPU is very slow on denormal numbers.
    torch.set_flush_denormal(True)  # for this thread
    try:
        with _kernels_and_memory():
            yield
    finally:
        torch.set_flush_denormal(False)


@Shared
def _kernels_and_memory() -> Iterator[None]:
    cudnn = torch.backends.cudnn  # whose quickest kernels give other numbers in every run
    before = cudnn.benchmark, cudnn.deterministic
    cudnn.benchmark, cudnn.deterministic = False, True
    libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if libc:  # keep freed activations, or every step faults their pages in from the kernel again
        libc.mallopt(M_TRIM_THRESHOLD, -1)
        libc.mallopt(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic = before
        if libc:  # the values that glibc's own tuning settles on
            libc.mallopt(M_TRIM_THRESHOLD, 2**26)
            libc.mallopt(M_MMAP_THRESHOLD, 2**25)
            libc.mallopt(M_MMAP_MAX, 2**16)
            libc.malloc_trim(0)
