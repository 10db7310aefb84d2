"""Where a network runs, and in what precision."""

import ctypes
import os
import platform
from dataclasses import dataclass, field
from typing import Self

import torch

from cdro.errors import CdroError
from cdro.models.backbone import Backbone
from cdro.models.team import Team
from cdro.settings.schema import ComputeSettings


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    compile: bool = False
    team: Team = field(default_factory=Team)

    @classmethod
    def choose(cls, settings: ComputeSettings, backbone: Backbone) -> Self:
        device = choose_device(settings.device)
        if device.type == "cuda" and settings.torchrun:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", device.index or 0)))
            torch.cuda.set_device(device)
        # Without the setting, any torchrun job is the caller's own, and its ranks are not our team.
        team = Team.join(device) if settings.torchrun else Team()
        if settings.precision == "auto":
            # LeNet's layers are too small to repay the casts.
            halve = backbone.library != "lenet" and has_fast_bfloat16(device)
        else:
            halve = settings.precision == "bfloat16"
        dtype = torch.bfloat16 if halve else torch.float32
        return cls(device, dtype, settings.compile, team)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        processes = f", {self.team.size} processes" if self.team.size > 1 else ""
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}{processes}"


def go_on_alone(settings: ComputeSettings) -> ComputeSettings:
    """The settings for work that this process does without its team, on all the cores."""
    if settings.torchrun:  # which gave each process one thread
        torch.set_num_threads(os.cpu_count() or 1)
    return settings.model_copy(update={"torchrun": None})


def choose_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name == "auto":
        return best
    device = torch.device(name)
    if device.type != best.type or (device.index or 0) >= torch.accelerator.device_count():
        raise CdroError(f"compute.device: torch finds no {device} here. Set it to auto.")
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def tune_process() -> None:
    """Speed-ups that affect the whole process, so only our own programs ask for them."""
    torch.backends.cudnn.benchmark = True
    # A confident model's gradients underflow, and a CPU is very slow on denormal numbers.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed activations, or every step faults their pages in from the kernel again.
        trim_threshold, most_maps = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)  # never
        ctypes.CDLL(None).mallopt(most_maps, 0)
