"""Image files: finding them, and decoding them to arrays of one size."""

import io
import os
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Self

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cdro.core.arrays import Array
from cdro.core.errors import CdroError
from cdro.core.limits import LISTED, PIXELS
from cdro.core.settings import Count
from cdro.runtime.parallel import in_parallel
from cdro.storage.records import Record

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif"}
SUFFIXES |= {".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
# Photographs that we cannot decode. They are reported, where other files are passed over.
UNSUPPORTED = {".heic", ".heif"}


HIDDEN = re.compile(r"\.|__MACOSX$|@eaDir$")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")


def find_images(folder: Path) -> list[Path]:
    """Image files at any depth, in order, without hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = (name for name in folders if not HIDDEN.match(name))
        found += [Path(parent, name) for name in names if not HIDDEN.match(name)]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES | UNSUPPORTED)


class Geometry(Record):
    """How a picture of any size becomes a square of `size` pixels."""

    size: Count
    resize: Count  # the shorter side, before the centre is cropped
    squash: bool = False  # resize both sides, and so change the aspect ratio
    interpolation: str = "bilinear"


class UnreadableImageError(CdroError):
    """The message is the cause alone. The caller knows which file it was."""


def open_image(file: Path | IO[bytes], side: int) -> Image.Image:
    """The picture that a viewer shows, as RGB. A large JPEG comes at no less than twice `side`."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * side, 2 * side))
            return as_shown(image)
    except FileNotFoundError as error:
        raise UnreadableImageError("missing") from error
    except UnidentifiedImageError as error:
        raise UnreadableImageError("not an image of a known format, such as JPEG") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"over the limit of {PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImageError(f"unreadable ({error})") from error


def as_shown(image: Image.Image) -> Image.Image:
    """Upright, as RGB, and on white where it is transparent."""
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # it copies even an upright image
        image = ImageOps.exif_transpose(image)
    if image.mode == "F" and np.nanmax(np.asarray(image)) <= 1:  # `convert` would give black
        image = image.point(lambda level: 255 * level)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip, not scale
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_square(image: Image.Image, geometry: Geometry) -> Array:
    """Resize, then crop the centre, to (size, size, 3) bytes.

    The rounding is torchvision's. Where the margin is odd, transformers may crop one pixel over.
    """
    size, short = geometry.size, min(image.size)
    scaled = (geometry.resize * side // short for side in image.size)
    width, height = [geometry.resize] * 2 if geometry.squash else scaled
    left, top = round((width - size) / 2), round((height - size) / 2)
    # Only the part that survives the crop is resized.
    x, y = image.width / width, image.height / height
    right, bottom = min((left + size) * x, image.width), min((top + size) * y, image.height)
    method = Image.Resampling[geometry.interpolation.upper()]
    return np.asarray(image.resize((size, size), method, (left * x, top * y, right, bottom)))


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


class Decoder:
    """Decodes files, and notes the ones that fail so that all are reported at once."""

    def __init__(self, geometry: Geometry | None = None) -> None:
        self.geometry = geometry or Geometry(size=8, resize=8)  # the cheapest, to find faults
        self.faults: dict[Path, str] = {}

    def __call__(self, path: Path) -> Array:
        """The file's pixels, or black ones if it fails."""
        try:
            return to_square(open_image(path, self.geometry.resize), self.geometry)
        except UnreadableImageError as error:
            self.faults[path] = str(error)
            return np.zeros((self.geometry.size, self.geometry.size, 3), np.uint8)

    def try_all(self, paths: Iterable[Path]) -> Self:
        deque(in_parallel(self, paths), maxlen=0)
        return self

    def check(self, total: int, advice: str = "Replace or remove them.") -> None:
        if self.faults:
            listed = sorted(self.faults.items())[:LISTED]
            lines = "".join(f"  {path}: {cause}\n" for path, cause in listed)
            cause = f"{len(self.faults):,} of {total:,} images cannot be used."
            raise CdroError(lines + cause, advice)
