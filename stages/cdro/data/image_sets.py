"""Many images, as files or as one array. Each is known by a hash of its content."""

import hashlib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from cdro.core.arrays import Array, Ints, Pixels, chunks
from cdro.core.errors import CdroError
from cdro.data.images import Geometry, open_image, png, to_square
from cdro.data.levels import Scale
from cdro.runtime.parallel import in_parallel, over_files
from cdro.storage.rows import Rows

File = str | zipfile.Path | bytes  # a path, a member of an archive, or the content itself


def content_of(file: File) -> bytes:
    if isinstance(file, bytes):
        return file
    # A Path takes longer to make than a small file takes to read.
    with open(file, "rb") if isinstance(file, str) else file.open("rb") as stream:  # noqa: PTH123
        return stream.read()


def _checked(file: File, digest: str) -> bytes:
    """So that the cache never files one picture's features under another's hash."""
    if hashlib.sha256(content := content_of(file)).hexdigest() != digest:
        raise CdroError(f"{file!s} has changed since the data was read.\nRun again.")
    return content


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
        return _checked(self.files[row], self.digests[row])

    def open(self, row: int, side: int) -> Image.Image:
        return open_image(self.content(row), side, self.levels)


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

    def open(self, row: int, side: int) -> Image.Image:
        return Image.fromarray(self.pixels[row : row + 1][0])


Images = ImageFiles | ImageArray


def decoded(images: Images, rows: Ints, geometry: Geometry, size: int) -> Iterator[Pixels]:
    """`rows` as the backbone takes them, in batches of `size`."""
    sides = geometry.size, geometry.resize
    if isinstance(images, ImageArray) and (images.cropped or {*sides} == {images.pixels.shape[1]}):
        return (images.pixels[rows[part]] for part in chunks(len(rows), size))
    if isinstance(images, ImageArray):
        squares = in_parallel(lambda row: to_square(images.open(row, 0), geometry), rows, size)
        return map(np.stack, squares)
    files = [images.files[row] for row in rows]
    pairs = list(zip(files, map(images.digest, rows), strict=True))
    return map(np.stack, over_files(partial(_square, geometry), pairs, files, size))


def _square(geometry: Geometry, pair: tuple[File, str]) -> Array:
    return to_square(open_image(_checked(*pair), geometry.resize, geometry.levels), geometry)
