"""The depths that concepts are read at."""

import numpy as np

OF_INPUT = ("input", "hue", "spectrum")  # which need no backbone
DEPTHS = 5


def spread(blocks: int) -> list[int]:
    """Up to five blocks, evenly spaced from the first to the last."""
    return sorted({round(position) for position in np.linspace(0, blocks - 1, DEPTHS).tolist()})
