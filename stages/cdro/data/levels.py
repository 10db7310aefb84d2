"""Showing images of more than 8 bits. Few fill their format's range, so it is found from the values."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image

from cdro.core.arrays import Array

Levels = tuple[float, float]  # the values that are shown as black and as white
# One pair for a whole data set; or each image's own; or all that its format can hold.
Scale = Levels | Literal["own", "format"]
OUTLIER = 16  # times the typical image's range, past which one does not set the scale of the rest


def range_of(values: Array) -> Levels:
    """Without the odd dead or hot pixel."""
    sample = values[:: len(values) // 512 + 1, :: values.shape[1] // 512 + 1].astype(np.float64)
    finite = sample[np.isfinite(sample)]
    low, high = np.quantile(finite, [0.001, 0.999]) if finite.size else (0, 0)
    return float(low), float(high)


def common_levels(ranges: Sequence[Levels]) -> Levels:
    """Powers of two, such as 0 and 1,024, so that adding images seldom changes them."""
    low, high = (_reach(side) for side in np.array(ranges).T * [[-1], [1]])
    return -low if low > high / 64 else 0.0, high if high or low else 1.0


def _reach(extents: Array) -> float:
    if not (extents := extents[extents > 0]).size:
        return 0.0
    return 2.0 ** math.ceil(math.log2(extents[extents <= OUTLIER * np.median(extents)].max()))


def in_8_bits(values: Array, scale: Scale) -> Image.Image:
    """As RGB, with the values' own range in its `info`."""
    values = np.atleast_3d(values)
    values = values[..., :3] if values.shape[2] >= 3 else values[..., :1]
    found = range_of(values)
    if scale == "format":
        scale = (
            0,
            2**16 if values.dtype.kind != "f" else 256 / 255 if np.nanmax(values) <= 1 else 256,
        )
    low, high = common_levels([found]) if scale == "own" else scale
    scaled = np.nan_to_num((values.astype(np.float32) - low) * (256 / (high - low)), copy=False)
    shown = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    image = Image.fromarray(shown if shown.shape[2] == 3 else shown[..., 0]).convert("RGB")
    image.info["range"] = found
    return image
