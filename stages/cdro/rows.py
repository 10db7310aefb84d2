"""Arrays too large for memory, as .npy files that are written and read some rows at a time."""

import math
import shutil
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from cdro.arrays import Array, Ints
from cdro.errors import FREE_SPACE, CdroError


def start_rows(file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Begin a .npy file to append rows to, so that the array never has to fit in memory."""
    needed, folder = math.prod(shape) * np.dtype(dtype).itemsize, Path(file.name).parent
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise CdroError(
            f"{folder} needs {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB free.\n"
            f"{FREE_SPACE}"
        )
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


class Rows:
    """A .npy file, or the rows of it in `only`, read some rows at a time.

    Each read maps the file anew: one lasting map would keep every page that it touched resident.
    """

    def __init__(self, path: Path, only: Ints | None = None) -> None:
        mapped = np.load(path, mmap_mode="r")
        self.path, self.only = path, only
        self.shape: tuple[int, ...] = (len(mapped if only is None else only), *mapped.shape[1:])
        self.nbytes: int = math.prod(self.shape) * mapped.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Ints) -> Array:
        found = np.load(self.path, mmap_mode="r")[rows if self.only is None else self.only[rows]]
        return np.array(found) if isinstance(found, np.memmap) else found
