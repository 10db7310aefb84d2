"""What a move costs: a norm of it, to a power."""

import math
import re
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cdro.core.errors import CdroError

SPELLING = re.compile(r"t-(NL?C)-([12])(?:\.0)?-([12]|inf)(?:\.0)?(?:-(\d+\.?\d*(?:e[+-]?\d+)?))?")


@dataclass(frozen=True)
class Cost:
    """(|feature move| + label_weight * |label move|) ** power. With no weight, labels stay fixed."""

    norm: float = 2
    power: int = 1
    label_weight: float | None = None

    def __post_init__(self) -> None:
        if self.norm not in (1, 2, math.inf):
            raise CdroError(f"norm should be 1, 2 or math.inf, and not {self.norm!r}.")
        if self.label_weight is not None and not 0 < self.label_weight < math.inf:
            raise CdroError(f"label_weight should be above 0, and not {self.label_weight!r}.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """skwdro's spelling: t-NC-power-norm, or t-NLC-power-norm with an optional -label_weight."""
        parts = SPELLING.fullmatch(text)
        if not parts or (parts[1] == "NC" and parts[4]):
            advice = "Write NC (NLC moves labels), the power (1 or 2) and the norm (1, 2 or inf)."
            raise CdroError(f"cost: {text!r} should read like t-NC-1-2.", advice)
        label_weight = float(parts[4] or 1) if parts[1] == "NLC" else None
        return cls(float(parts[3]), int(parts[2]), label_weight)

    def reach(self, dimensions: int) -> float:
        """A bound on the root mean square length of standard normal noise."""
        largest = min(dimensions, 2 * math.log(2 * dimensions))
        return {1: dimensions, 2: math.sqrt(dimensions), math.inf: math.sqrt(largest)}[self.norm]

    def lengths(self, moves: Tensor) -> Tensor:
        """From (samples, points, ...) to (samples, points)."""
        return torch.linalg.vector_norm(moves.reshape(*moves.shape[:2], -1), self.norm, dim=2)
