"""Features at several depths: in memory, or as a folder with one array a depth."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cdro.core.arrays import Array
from cdro.storage.files import load_json, save_json, writing
from cdro.storage.rows import Rows, start_rows

Features = Mapping[str, Array | Rows]  # depth to (images, width), shallowest first
PIXELS = "pixels"  # the one depth that a backbone in training reads: (images, size, size, 3)


def save_features(folder: Path, count: int, batches: Iterable[Mapping[str, Array]]) -> Features:
    """Write `count` rows a batch at a time, since all of them may not fit in memory."""
    files: dict[str, BinaryIO] = {}
    with ExitStack() as stack:
        for batch in batches:
            for depth, array in batch.items():
                if depth not in files:
                    files[depth] = stack.enter_context(writing(folder / f"{depth}.npy"))
                    start_rows(files[depth], (count, *array.shape[1:]), array.dtype)
                files[depth].write(np.ascontiguousarray(array).data)
    save_json(folder / "features.json", {"depths": list(files)})
    return Stored.load(folder)


class Stored(dict[str, Rows]):
    @classmethod
    def load(cls, folder: Path) -> Features:
        depths = load_json(folder / "features.json")["depths"]
        return cls({depth: Rows(folder / f"{depth}.npy") for depth in depths})


def gather(batches: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    """Batches of features, joined in memory."""
    parts = list(batches)
    return {depth: np.concatenate([part[depth] for part in parts]) for depth in parts[0]}


def regrouped(batches: Iterator[Mapping[str, Array]], count: int) -> Iterator[dict[str, Array]]:
    """Every `count` batches, joined."""
    while ready := list(islice(batches, count)):
        yield gather(ready)
