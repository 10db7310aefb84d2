"""The linear layer from penultimate features to classes. Applying it needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Floats
from cdro.storage import load_arrays, save_arrays


@dataclass(frozen=True)
class Head:
    weight: Floats  # (classes, width)
    bias: Floats

    def probabilities(self, features: Floats) -> Floats:
        """(images, classes). In float64, so that the batch's size does not show in the result."""
        logits = features @ self.weight.T.astype(np.float64) + self.bias
        odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def save(self, path: Path) -> None:
        save_arrays(path, {"weight": self.weight, "bias": self.bias})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_arrays(path)[0])
