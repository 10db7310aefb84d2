"""Pooled features at several depths, as a folder with one array a depth."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cdro.arrays import Floats
from cdro.resume import Pacer
from cdro.rows import Rows, start_rows
from cdro.storage import load_json, save_json

PENULTIMATE = "penultimate"
PROGRESS = "progress.json"
Features = Mapping[str, Floats | Rows]  # depth to (images, width), shallowest first


def rows_done(scratch: Path) -> int:
    """How many rows an interrupted `save_features` left in `scratch`."""
    return load_json(scratch / PROGRESS)["rows"] if (scratch / PROGRESS).exists() else 0


def save_features(
    folder: Path, count: int, batches: Iterable[Mapping[str, Floats]], scratch: Path
) -> None:
    """Append `batches` to the rows done in `scratch`, which becomes `folder` once it has `count`."""
    rows, pacer = rows_done(scratch), Pacer()
    lengths = load_json(scratch / PROGRESS)["bytes"] if rows else {}
    scratch.mkdir(parents=True, exist_ok=True)
    files: dict[str, BinaryIO] = {}
    with ExitStack() as stack:
        for depth, length in lengths.items():
            files[depth] = stack.enter_context((scratch / f"{depth}.npy").open("ab"))
            files[depth].truncate(length)
        for batch in batches:
            for depth, array in batch.items():
                if depth not in files:
                    files[depth] = stack.enter_context((scratch / f"{depth}.npy").open("wb"))
                    start_rows(files[depth], (count, array.shape[1]), np.float32)
                files[depth].write(np.ascontiguousarray(array, np.float32).data)
                files[depth].flush()
            rows += len(batch[PENULTIMATE])
            if pacer.due:
                with pacer.saving():
                    lengths = {depth: file.tell() for depth, file in files.items()}
                    save_json(scratch / PROGRESS, {"rows": rows, "bytes": lengths})
    (scratch / PROGRESS).unlink(missing_ok=True)
    list_depths(scratch, list(files))
    shutil.rmtree(folder, ignore_errors=True)
    shutil.move(scratch, folder)


def list_depths(folder: Path, depths: list[str]) -> None:
    save_json(folder / "features.json", {"depths": depths})


def load_features(folder: Path) -> dict[str, Rows]:
    depths = load_json(folder / "features.json")["depths"]
    return {depth: Rows(folder / f"{depth}.npy") for depth in depths}


def gather(batches: Iterable[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Batches of features, joined in memory."""
    parts = list(batches)
    return {depth: np.concatenate([part[depth] for part in parts]) for depth in parts[0]}
