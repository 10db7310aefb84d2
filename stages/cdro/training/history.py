"""What happened in training, one entry a checkpoint."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from cdro.storage import load_json, save_json


@dataclass
class History:
    step: list[int] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    val_average: list[float] = field(default_factory=list)
    val_worst_group: list[float] = field(default_factory=list)  # empty without groups
    group_weights: dict[str, list[float]] = field(default_factory=dict)  # Group DRO's, by name
    selected_step: int = 0

    def is_best(self) -> bool:
        """Whether no checkpoint beats the last: by the worst group, if any, and then the average."""
        scores = list(zip(self.val_worst_group or self.val_average, self.val_average, strict=True))
        return scores[-1] == max(scores)

    def save(self, path: Path) -> None:
        save_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_json(path))
