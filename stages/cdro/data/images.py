"""Image files to arrays of one size."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from os import cpu_count
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageOps

from cdro.arrays import Array
from cdro.settings.schema import Geometry

Item = TypeVar("Item")
Result = TypeVar("Result")


def open_image(file: Path | IO[bytes]) -> Image.Image:
    """The picture that a viewer shows, as RGB."""
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def fit(image: Image.Image, geometry: Geometry) -> Array:
    """Resize, then crop the centre, with torchvision's rounding. (size, size, 3), uint8."""
    short = min(image.size)
    width, height = (
        geometry.resize if geometry.squash else geometry.resize * side // short
        for side in image.size
    )
    resized = image.resize((width, height), Image.Resampling[geometry.interpolation.upper()])
    left, top = (round((side - geometry.size) / 2) for side in resized.size)
    return np.asarray(resized.crop((left, top, left + geometry.size, top + geometry.size)))


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], batch_size: int = 256
) -> Iterator[list[Result]]:
    """Results in order, a batch at a time. Threads suffice, since Pillow releases the GIL."""
    remaining = iter(items)
    with ThreadPoolExecutor(min(cpu_count() or 1, 16)) as pool:
        while batch := list(islice(remaining, batch_size)):
            yield list(pool.map(function, batch))
