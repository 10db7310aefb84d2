"""Names for the arrays that pass between modules, and cutting them into parts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
NamedArrays = dict[str, Array]
Pixels = NDArray[np.uint8]  # (images, height, width, 3)

PENULTIMATE = "penultimate"  # the depth of features that a head reads


def chunks(total: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `total` rows."""
    return (slice(start, min(start + size, total)) for start in range(0, total, size))
