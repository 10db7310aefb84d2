"""Image files to arrays of one size."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from cdro.arrays import Array
from cdro.errors import CdroError
from cdro.limits import LISTED, PIXELS
from cdro.settings.schema import Geometry
from cdro.storage import chunks

Item = TypeVar("Item")
Result = TypeVar("Result")

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif"}
SUFFIXES |= {".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
# Photographs that we cannot decode. They are reported, where other files are passed over.
UNSUPPORTED = {".heic", ".heif"}


class UnreadableImageError(CdroError):
    """The message is the cause alone. The caller knows which file it was."""


def find_images(folder: Path) -> list[Path]:
    """Image files at any depth, in order, without hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = filter(_is_visible, folders)
        found += [Path(parent, name) for name in names if _is_visible(name)]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES | UNSUPPORTED)


def refuse_links(watched: Path, used: Path) -> None:
    """DVC does not look into linked folders, so images in `used` that lie in one could go stale."""
    for parent, folders, _ in os.walk(watched):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            ours, theirs = used.absolute(), link.absolute()
            if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
                raise CdroError(
                    f"{link} is a link to a folder, in which DVC would not notice changes.\n"
                    f"Name the real folder ({link.resolve()}), or link the files one by one."
                )


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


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
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip, not scale
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def fit(image: Image.Image, geometry: Geometry) -> Array:
    """Resize, then crop the centre, to (size, size, 3) bytes.

    The rounding is torchvision's. Where the margin is odd, transformers may crop one pixel over.
    """
    size, short = geometry.size, min(image.size)
    width, height = (
        geometry.resize if geometry.squash else geometry.resize * side // short
        for side in image.size
    )
    left, top = round((width - size) / 2), round((height - size) / 2)
    # Only the part that survives the crop is resized.
    x, y = image.width / width, image.height / height
    right, bottom = min((left + size) * x, image.width), min((top + size) * y, image.height)
    method = Image.Resampling[geometry.interpolation.upper()]
    return np.asarray(image.resize((size, size), method, (left * x, top * y, right, bottom)))


def decode(file: Path | IO[bytes], geometry: Geometry) -> Array:
    return fit(open_image(file, geometry.resize), geometry)


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], batch_size: int = 256
) -> Iterator[list[Result]]:
    """Results in order, a batch at a time, with the next one under way while each is in use.

    Threads suffice, since Pillow releases the GIL. They get items in parcels, because handing over
    a small image costs as much as decoding it.
    """
    remaining, threads = iter(items), min(os.cpu_count() or 1, 16)
    with ThreadPoolExecutor(threads) as pool:

        def start() -> list[Future[list[Result]]]:
            batch = list(islice(remaining, batch_size))
            parcels = chunks(len(batch), max(len(batch) // (2 * threads), 1))
            return [pool.submit(list, map(function, batch[part])) for part in parcels]

        pending = start()
        while pending:
            results = [result for parcel in pending for result in parcel.result()]
            pending = start()
            yield results


class Decoder:
    """Decodes files, and notes the ones that fail so that all are reported at once."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.faults: dict[Path, str] = {}

    def __call__(self, path: Path) -> Array:
        """The file's pixels, or black ones if it fails."""
        try:
            return decode(path, self.geometry)
        except UnreadableImageError as error:
            self.faults[path] = str(error)
            return np.zeros((self.geometry.size, self.geometry.size, 3), np.uint8)

    def check(self, total: int, advice: str = "Replace or remove them.") -> None:
        if self.faults:
            listed = sorted(self.faults.items())[:LISTED]
            lines = "".join(f"  {path}: {cause}\n" for path, cause in listed)
            raise CdroError(
                f"{lines}{len(self.faults):,} of {total:,} images cannot be used. {advice}"
            )
