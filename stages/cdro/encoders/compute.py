"""Where a network runs: on which device, in what precision, and in how many processes.

torch takes a second to import, so it is asked only where there may be a GPU.
"""

import os
import re
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

import numpy as np

from cdro.core.errors import CdroError
from cdro.encoders.backbone import Backbone, Integers
from cdro.encoders.settings import ComputeSettings
from cdro.encoders.world import World

HAS_OPENVINO = find_spec("openvino") is not None  # torch does without, at half the speed
GPU_FILES = re.compile("nvidia|nvhost|nvmap|kfd|dxg|dri$|accel")  # which Linux's drivers make


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: Literal["float32", "bfloat16"] = "float32"
    compile: bool = False
    world: World = field(default_factory=World)

    @classmethod
    def choose(cls, settings: ComputeSettings, backbone: Backbone | None) -> Self:
        device = choose_device(settings.device)
        if device.startswith("cuda") and settings.torchrun:
            import torch

            device = f"cuda:{os.environ.get('LOCAL_RANK', torch.device(device).index or 0)}"
            torch.cuda.set_device(device)
        # Without the setting, any torchrun job is the caller's own, and not ours to join.
        world = World.join(device) if settings.torchrun else World()
        if settings.precision != "auto":
            return cls(device, settings.precision, settings.compile, world)
        # LeNet's layers are too small to repay the casts.
        large = backbone is not None and backbone.architecture.library != "lenet"
        halve = large and has_fast_bfloat16(device)
        return cls(device, "bfloat16" if halve else "float32", settings.compile, world)

    @property
    def kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def arithmetic(self) -> tuple[object, ...]:
        """What decides how numbers are rounded. Devices of one model compute alike."""
        chip: object = instructions()
        if self.kind == "cuda":
            import torch

            chip = torch.cuda.get_device_name(self.device)
        return self.kind, chip, self.dtype, self.compile

    def __str__(self) -> str:
        processes = f", {self.world.size} processes" if self.world.size > 1 else ""
        return f"{self.device}, {self.dtype}{processes}"


def choose_device(name: str) -> str:
    if name == "cpu" or (name == "auto" and not may_have_gpu()):
        return "cpu"
    import torch

    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name == "auto":
        return str(best) if _runs_on(str(best)) else "cpu"
    device = torch.device(name)
    if device.type != best.type or (device.index or 0) >= torch.accelerator.device_count():
        raise CdroError(f"compute.device: torch finds no {name} here. Set it to auto.")
    if not _runs_on(name):
        advice = "Install a build that supports it, or set it to cpu."
        raise CdroError(f"compute.device: this build of torch cannot run on {name}.", advice)
    return name


def instructions() -> tuple[str, ...]:
    """The processor's vector instructions."""
    simd = np.show_config("dicts")["SIMD Extensions"]
    return *simd.get("baseline", ()), *simd.get("found", ())


def may_have_gpu() -> bool:
    return sys.platform != "linux" or any(GPU_FILES.match(f.name) for f in Path("/dev").iterdir())


def _runs_on(device: str) -> bool:
    """torch also lists GPUs that it has no kernels for."""
    import torch

    try:
        return bool(torch.ones(1, device=device).neg().item() < 0)
    except RuntimeError:
        return False


def fast_integers() -> Integers | None:
    """The CPU's, if it has bfloat16 or AVX2, which newer NumPy counts in x86's third level."""
    if has_fast_bfloat16("cpu"):
        return "int8"
    return "int7" if {"AVX2", "X86_V3"} & {*instructions()} else None


def has_fast_bfloat16(device: str) -> bool:
    if device == "cpu" and HAS_OPENVINO:
        from cdro.encoders.openvino_library import CORE

        return "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
