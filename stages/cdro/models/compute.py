"""Where a network runs, and in what precision."""

from dataclasses import dataclass
from typing import Self

import torch

from cdro.errors import CdroError
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, settings: ComputeSettings, backbone: Backbone) -> Self:
        best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        device = best if settings.device == "auto" else torch.device(settings.device)
        absent = device.type != best.type or (device.index or 0) >= torch.accelerator.device_count()
        if device.type != "cpu" and absent:
            raise CdroError(f"compute.device: torch finds no {device} here. Set it to auto.")
        if settings.precision == "auto":
            # LeNet's layers are too small to repay the casts.
            halve = backbone.library != "lenet" and _has_fast_bfloat16(device)
        else:
            halve = settings.precision == "bfloat16"
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
        return cls(device, torch.bfloat16 if halve else torch.float32)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}"


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
