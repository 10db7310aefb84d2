"""Versioned files. Nothing here uses pickle, and no file appears before it is whole."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cdro.arrays import Array, Ints
from cdro.errors import CdroError

FORMAT = 1


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once it has been written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def save_json(path: Path, content: Mapping[str, Any]) -> None:
    save_text(path, json.dumps({"format": FORMAT, **content}, indent=2, allow_nan=False) + "\n")


def load_json(path: Path) -> dict[str, Any]:
    with _reading(path):
        return _without_version(json.loads(path.read_bytes()), path)


def save_arrays(path: Path, arrays: Mapping[str, Array], **about: Any) -> None:
    """A safetensors file, with `about` as JSON in its header."""
    # One metadata key, because safetensors writes several in a different order each time.
    header = {"cdro": json.dumps({"format": FORMAT, **about})}
    with writing(path) as file:
        file.write(save({name: np.asarray(a, order="C") for name, a in arrays.items()}, header))


def load_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    with _reading(path), safe_open(path, "numpy") as file:
        about = _without_version(json.loads(file.metadata()["cdro"]), path)
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, about


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, SafetensorError) as error:
        raise CdroError(
            f"{path} is damaged or cut short ({error}).\n"
            "Copy it again, or make it again with `dvc repro --force`."
        ) from error


def _without_version(content: dict[str, Any], path: Path) -> dict[str, Any]:
    version = content.pop("format", None)
    if version != FORMAT:
        raise CdroError(
            f"{path} has format {version}, and this release of cdro reads format {FORMAT}.\n"
            "Upgrade concept-dro, or make the file again with `dvc repro --force`."
        )
    return content


def start_rows(file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Begin a .npy file to append rows to, so that the array never has to fit in memory."""
    needed, folder = math.prod(shape) * np.dtype(dtype).itemsize, Path(file.name).parent
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise CdroError(
            f"{folder} needs {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB free.\n"
            "Free some space (`dvc gc --workspace` drops earlier runs), or move the project."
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


def chunks(total: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `total` rows."""
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def cache_folder() -> Path:
    """The user's cache, which projects and queued runs share."""
    return Path(os.environ.get("CDRO_CACHE") or user_cache_path("concept-dro"))


def files_in(path: Path) -> list[Path]:
    """The file itself, or all those in the folder, in order."""
    walked = (Path(d, name) for d, _, names in os.walk(path, followlinks=True) for name in names)
    return sorted(filter(Path.is_file, [path, *walked]))


def fingerprint(path: Path) -> str:
    """A hash that changes when a file at or under `path` is added, removed or written to."""
    stats = ((file.relative_to(path), file.stat()) for file in files_in(path))
    listing = repr([(str(name), stat.st_size, stat.st_mtime_ns) for name, stat in stats])
    return hashlib.sha256(listing.encode()).hexdigest()


def copy_folder(source: Path, target: Path) -> None:
    """Without the permissions, since DVC makes what it has cached read-only."""
    shutil.rmtree(target, ignore_errors=True)  # its files may be links into the cache
    shutil.copytree(source, target, copy_function=shutil.copyfile)
