"""Pooled features at several depths, as a folder with one array a depth."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cdro.arrays import Floats
from cdro.storage import Rows, load_json, save_json, writing_rows

PENULTIMATE = "penultimate"
Features = Mapping[str, Floats | Rows]  # depth to (images, width), shallowest first


def save_features(folder: Path, count: int, batches: Iterable[Mapping[str, Floats]]) -> None:
    """Write `count` rows as their batches arrive."""
    files: dict[str, BinaryIO] = {}
    with ExitStack() as stack:
        for batch in batches:
            for depth, rows in batch.items():
                if depth not in files:
                    file = writing_rows(folder / f"{depth}.npy", (count, rows.shape[1]), np.float32)
                    files[depth] = stack.enter_context(file)
                files[depth].write(np.ascontiguousarray(rows, np.float32).data)
    save_json(folder / "features.json", {"depths": list(files)})


def load_features(folder: Path) -> dict[str, Rows]:
    depths = load_json(folder / "features.json")["depths"]
    return {depth: Rows(folder / f"{depth}.npy") for depth in depths}


def gather(batches: Iterable[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Batches of features, joined in memory."""
    parts = list(batches)
    return {depth: np.concatenate([part[depth] for part in parts]) for depth in parts[0]}
