"""What training may know about each image: its path, class and split."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Ints
from cdro.storage import load_arrays, save_arrays

SPLITS = ("train", "val", "test")
LEFT_OUT = -1


@dataclass(frozen=True)
class Index:
    """One entry an image. Every per-image array in the pipeline has its rows in this order."""

    paths: list[str]
    classes: list[str]
    labels: Ints  # positions in `classes`
    splits: Ints  # positions in SPLITS, or LEFT_OUT
    notes: list[str]  # what a reader of the results should know about this copy of the data

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, split: str) -> Ints:
        return np.flatnonzero(self.splits == SPLITS.index(split))

    def save(self, path: Path) -> None:
        # The paths are an array, since safetensors allows its header only 100 MB.
        paths = np.frombuffer("\0".join(self.paths).encode(errors="surrogateescape"), np.uint8)
        arrays = {"paths": paths, "labels": self.labels, "splits": self.splits}
        save_arrays(path, arrays, classes=self.classes, notes=self.notes)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, about = load_arrays(path)
        paths = arrays["paths"].tobytes().decode(errors="surrogateescape").split("\0")
        return cls(paths, labels=arrays["labels"], splits=arrays["splits"], **about)
