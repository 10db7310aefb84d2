"""A run's state on disk, from which an interrupted run goes on to the same result."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from cdro.resume import Pacer
from cdro.storage import load_arrays, save_arrays
from cdro.training.history import History


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self.pacer = path, Pacer()

    def offer(self, state: Mapping[str, Tensor], history: History) -> None:
        """Save, unless the last save was too lately."""
        if self.pacer.due:
            with self.pacer.saving():
                arrays = {name: tensor.numpy(force=True) for name, tensor in state.items()}
                save_arrays(self.path, arrays, history=asdict(history))

    def restore(self, state: Mapping[str, Tensor]) -> History:
        """Fill `state` in place. With nothing saved, it stays as it is and the history is empty."""
        if not self.path.exists():
            return History()
        arrays, about = load_arrays(self.path)
        for name, tensor in state.items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        return History(**about["history"])
