"""A run's state on disk, from which an interrupted run goes on to the same result."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from cdro.storage.files import load_arrays, save_arrays
from cdro.training.history import History

WORK_PER_SAVE = 50  # seconds of training for each second spent saving


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self.due = path, 0.0

    def offer(self, state: Mapping[str, Tensor], history: History) -> None:
        """Save, unless the last save was too recent."""
        if (start := time.monotonic()) >= self.due:
            arrays = {name: tensor.numpy(force=True) for name, tensor in state.items()}
            save_arrays(self.path, arrays, history=history.model_dump())
            self.due = start + WORK_PER_SAVE * (time.monotonic() - start)

    def restore(self, state: Mapping[str, Tensor]) -> History:
        """Fill `state` in place. With nothing saved, it stays as it is and the history is empty."""
        if not self.path.exists():
            return History()
        arrays, about = load_arrays(self.path)
        for name, tensor in state.items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        return History(**about["history"])


@dataclass(frozen=True)
class Checkpoints:
    """A folder of them. Each is named by a hash of its run's settings, inputs and code."""

    folder: Path
    used: list[Path] = field(default_factory=list)

    def named(self, name: str) -> Checkpoint:
        self.used.append(self.folder / name)
        return Checkpoint(self.used[-1])

    def remove_used(self) -> None:
        for path in self.used:
            path.unlink()
