"""Where long work keeps its progress, so that a stage that was stopped goes on where it left off."""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

LIBRARIES = ("numpy", "timm", "torch", "transformers")
PATIENCE = 50  # times as long at work as at saving it


def place_for(folder: Path, *inputs: object) -> Path:
    """A path in `folder` that only the same work on the same inputs by the same code is given.

    Files count by their contents, arrays by their bytes, and anything else by its repr. The code is
    what this process has imported, so editing the report, say, costs no training.
    """
    digest = hashlib.sha256()
    modules = sorted(sys.modules.items())
    code = [Path(str(module.__file__)) for name, module in modules if name.startswith("cdro.")]
    versions = [module.__version__ for name, module in modules if name in LIBRARIES]
    for item in (versions, *code, *inputs):
        if isinstance(item, Path):
            with item.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            content = item.tobytes() if isinstance(item, np.ndarray) else repr(item).encode()
            digest.update(hashlib.sha256(content).digest())
    return folder / digest.hexdigest()[:24]


class Pacer:
    """Lets progress be saved as often as will take a fiftieth of the time."""

    def __init__(self) -> None:
        self.next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next

    @contextmanager
    def saving(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.next = start + PATIENCE * (time.monotonic() - start)
