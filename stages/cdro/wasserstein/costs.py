"""What a move costs: a norm of it, to a power."""

import math
import re
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm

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
    def parse(cls, text: str, weight: float = 1) -> Self:
        """skwdro's spelling: t-NC-power-norm, or t-NLC-power-norm with an optional -label_weight."""
        parts = SPELLING.fullmatch(str(text))
        if not parts or (parts[1] == "NC" and parts[4]):
            advice = "Write NC (NLC moves labels), the power (1 or 2) and the norm (1, 2 or inf)."
            raise CdroError(f"cost: {text!r} should read like t-NC-1-2.", advice)
        label_weight = float(parts[4] or weight) if parts[1] == "NLC" else None
        return cls(float(parts[3]), int(parts[2]), label_weight)

    def without_labels(self, estimator: str) -> Self:
        if self.label_weight is not None:
            raise CdroError(f"{estimator} has no labels to move.", "In cost, write NC for NLC.")
        return self

    def reach(self, dimensions: int) -> float:
        """A bound on the root mean square length of standard normal noise."""
        largest = min(dimensions, 2 * math.log(2 * dimensions))
        return {1: dimensions, 2: math.sqrt(dimensions), math.inf: math.sqrt(largest)}[self.norm]

    @property
    def euclidean(self) -> bool:
        return self.norm == 2 and self.label_weight is None

    def lengths(self, moves: Tensor, widths: list[int]) -> Tensor:
        """Of moves whose last dimension holds the features', then the weighted labels', `widths`."""
        parts = [vector_norm(part, self.norm, dim=-1) for part in moves.split(widths, dim=-1)]
        return sum(parts[1:], parts[0])

    def steepest(self, gradients: Tensor, widths: list[int]) -> Tensor:
        """For each row, the move of length 1 that gains most on it, or none if the row is 0."""
        if len(widths) > 1:  # the two lengths add up, so all of the move goes to the steeper part
            parts = gradients.split(widths, dim=1)
            x, y = (self.steepest(part, [part.shape[1]]) for part in parts)
            first = (vecdot(x, parts[0]) >= vecdot(y, parts[1]))[:, None]
            return torch.cat([x * first, y * ~first], dim=1)
        if self.norm == math.inf:
            return gradients.sign()
        if self.norm == 1:
            top = gradients.abs().argmax(dim=1, keepdim=True)
            return torch.zeros_like(gradients).scatter_(1, top, gradients.gather(1, top).sign())
        tiny = torch.finfo(gradients.dtype).tiny
        scaled = gradients / gradients.abs().amax(dim=1, keepdim=True).clamp_min(tiny)
        return scaled / vector_norm(scaled, dim=1, keepdim=True).clamp_min(tiny)
