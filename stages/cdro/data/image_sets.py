"""Many images, as files or as one array. Each is known by a hash of its content."""

import hashlib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from cdro.core.arrays import Array, Ints, Pixels, chunks
from cdro.core.errors import CdroError
from cdro.data.images import Geometry, open_image, png, to_square
from cdro.data.levels import Scale
from cdro.runtime.parallel import in_parallel
from cdro.storage.rows import Rows

File = str | zipfile.Path | bytes  # a path, a member of an archive, or the content itself


def content_of(file: File) -> bytes:
    if isinstance(file, bytes):
        return file
    return (Path(file) if isinstance(file, str) else file).read_bytes()


@dataclass(frozen=True)
class ImageFiles:
    files: list[File]
    digests: list[str]  # each file's SHA-256
    levels: Scale = "own"

    def __len__(self) -> int:
        return len(self.files)

    def digest(self, row: int) -> str:
        return self.digests[row]

    def content(self, row: int) -> bytes:
        """Checked, so that the cache never files one picture's features under another's hash."""
        content = content_of(self.files[row])
        if hashlib.sha256(content).hexdigest() != self.digests[row]:
            raise CdroError(f"{self.files[row]!s} has changed since the data was read.\nRun again.")
        return content

    def open(self, row: int, side: int, levels: Scale | None = None) -> Image.Image:
        return open_image(self.content(row), side, levels or self.levels)


@dataclass(frozen=True)
class ImageArray:
    pixels: Array | Rows  # (images, height, width, 3)
    cropped: bool = False  # whether they already have the backbone's geometry
    levels: Scale = "own"

    def __len__(self) -> int:
        return len(self.pixels)

    def digest(self, row: int) -> str:
        return hashlib.sha256(self.pixels[row : row + 1].tobytes()).hexdigest()

    def content(self, row: int) -> bytes:
        return png(self.open(row, 0))

    def open(self, row: int, side: int, levels: Scale | None = None) -> Image.Image:
        return Image.fromarray(self.pixels[row : row + 1][0])


Images = ImageFiles | ImageArray


def decoded(images: Images, rows: Ints, geometry: Geometry, size: int) -> Iterator[Pixels]:
    """`rows` as the backbone takes them, in batches of `size`."""
    sides = geometry.size, geometry.resize
    if isinstance(images, ImageArray) and (images.cropped or {*sides} == {images.pixels.shape[1]}):
        return (images.pixels[rows[part]] for part in chunks(len(rows), size))
    opened = partial(images.open, side=geometry.resize, levels=geometry.levels)
    return map(np.stack, in_parallel(lambda row: to_square(opened(row), geometry), rows, size))
