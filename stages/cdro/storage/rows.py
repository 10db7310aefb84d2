"""Arrays too large for memory, as .npy files that are written and read some rows at a time."""

import math
import shutil
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from cdro.core.arrays import Array, Ints
from cdro.core.errors import FREE_SPACE, CdroError


def start_rows(file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Begin a .npy file to append rows to, so that the array never has to fit in memory."""
    needed, folder = math.prod(shape) * np.dtype(dtype).itemsize, Path(file.name).parent
    free = shutil.disk_usage(folder).free
    if needed > free:
        cause = f"{folder} needs {needed / 1e9:,.1f} GB, and has {free / 1e9:,.1f} GB free."
        raise CdroError(cause, FREE_SPACE)
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


class Rows:
    """A .npy file, read some rows at a time.

    Each read maps the file anew: one lasting map would keep every page that it touched resident.
    """

    def __init__(self, path: Path) -> None:
        mapped = np.load(path, mmap_mode="r")
        self.path, self.shape, self.nbytes = path, mapped.shape, mapped.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Ints) -> Array:
        return np.require(np.asarray(np.load(self.path, mmap_mode="r")[rows]), requirements="W")
