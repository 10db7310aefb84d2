"""Decoding image files to what a viewer shows, and to arrays of one size."""

import io
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, IMAGELENGTH, IMAGEWIDTH, ImageFileDirectory_v2

from cdro.core.arrays import Array
from cdro.core.errors import CdroError
from cdro.core.limits import LISTED, PIXELS
from cdro.core.settings import Count
from cdro.data.levels import Scale, in_8_bits
from cdro.runtime.parallel import in_parallel
from cdro.storage.records import Record

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
HUGE = 2**24  # pixels. Such images are decoded one at a time, and shrunk at once, to bound memory
ONE_AT_A_TIME = threading.Lock()
TURNS = dict(
    enumerate((0, 3, 1, 5, 4, 6, 2), start=2)
)  # Pillow's transposition, by EXIF orientation


class Geometry(Record):
    """How a picture of any size becomes a square of `size` pixels."""

    size: Count
    resize: Count  # the shorter side, before the centre is cropped
    squash: bool = False  # resize both sides, and so change the aspect ratio
    interpolation: str = "bilinear"
    levels: Scale = "format"  # for images of over 8 bits


class UnreadableImageError(CdroError):
    """The message is the cause alone. The caller knows which file it was."""


def open_image(file: Path | bytes, side: int, levels: Scale = "own") -> Image.Image:
    """The picture that a viewer shows, as RGB. A large one comes at no less than twice `side`."""
    try:
        content = file if isinstance(file, bytes) else file.read_bytes()
        pixels, image = _header(content)
        if pixels > PIXELS:
            raise Image.DecompressionBombError
        if image and image.draft(None, (2 * side, 2 * side)):
            pixels = image.width * image.height
        with _alone() if pixels > HUGE else nullcontext():
            image = as_shown(image, levels) if image else in_8_bits(_deep_values(content), levels)
            return image.reduce(max(min(image.size) // (4 * side), 1)) if pixels > HUGE else image
    except FileNotFoundError as error:
        raise UnreadableImageError("missing") from error
    except UnidentifiedImageError as error:
        raise UnreadableImageError("not an image of a known format, such as JPEG") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"over the limit of {PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError, RuntimeError) as error:
        raise UnreadableImageError(f"unreadable ({error})") from error


@contextmanager
def _alone() -> Iterator[None]:
    """glibc keeps freed blocks of up to 32 MB for the thread that had them, so these are larger."""
    pillow = Image.core  # type: ignore[attr-defined]
    with ONE_AT_A_TIME:
        usual = pillow.get_block_size()
        pillow.set_block_size(2**26)
        try:
            yield
        finally:
            pillow.set_block_size(usual)


def _header(content: bytes) -> tuple[int, Image.Image | None]:
    """The number of pixels, and the image unless Pillow would refuse it or cut it to 8 bits."""
    stream = io.BytesIO(content)
    try:
        image = Image.open(stream, formats=FORMATS)
    except UnidentifiedImageError:
        if not content.startswith((b"II*\0", b"MM\0*")):
            raise
        stream.seek((tags := ImageFileDirectory_v2(content[:8])).next)
        tags.load(stream)
        return tags.get(IMAGEWIDTH, 0) * tags.get(IMAGELENGTH, 0), None
    bits = (
        content[24:25] if image.format == "PNG" else getattr(image, "tag_v2", {}).get(BITSPERSAMPLE)
    )
    cut = image.mode in ("RGB", "RGBA", "LA") and max(bits or [8]) > 8
    return image.width * image.height, None if cut else image


def _deep_values(content: bytes) -> Array:
    from imagecodecs import png_decode, tiff_decode

    values = (png_decode if content.startswith(b"\x89PNG") else tiff_decode)(content)
    planar = values.ndim == 3 and len(values) <= 4 < values.shape[2]
    return np.moveaxis(values, 0, 2) if planar else values


def as_shown(image: Image.Image, levels: Scale) -> Image.Image:
    """Upright, in sRGB, and on white where it is transparent."""
    image.load()
    turn, profile = None, image.info.get("icc_profile")
    with suppress(Exception):  # a viewer shows a picture whose EXIF is broken
        turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        image = in_8_bits(np.asarray(image), levels)
    if image.has_transparency_data:
        shown = Image.new("RGB", image.size, "white")
        shown.paste(image := image if image.mode == "RGBA" else image.convert("RGBA"), mask=image)
        image = shown
    elif image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    if profile and (to_srgb := _transform(profile, image.mode)):
        image = to_srgb.apply(image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    return image if turn is None else image.transpose(Image.Transpose(turn))


@lru_cache(16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, is broken, or is not for such pixels."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in (source.profile.profile_description or "").lower():
            return ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
            )
    return None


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
            return to_square(
                open_image(path, self.geometry.resize, self.geometry.levels), self.geometry
            )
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
