"""Batches of pixels, and their features that need no backbone: colour, hue and texture."""

import numpy as np

from cdro.core.arrays import Floats, Pixels
from cdro.encoders.backbone import OF_INPUT

SIDE = 8  # of the blocks that the spectrum is taken in
_WAVES = np.fft.rfft2(np.eye(SIDE**2).reshape(-1, SIDE, SIDE)).reshape(SIDE**2, -1)
COSINES, SINES = _WAVES.real.astype(np.float32), _WAVES.imag.astype(np.float32)


def of_input(images: Pixels) -> dict[str, Floats]:
    totals = images.sum(axis=1, dtype=np.uint32).sum(axis=1)
    colour = (totals / images[0, ..., 0].size).astype(np.float32)
    return dict(zip(OF_INPUT, (colour, hue(colour), spectrum(images)), strict=True))


def hue(colours: Floats) -> Floats:
    """Colours less their grey, which is the same on any grey backdrop."""
    return colours - colours.mean(axis=1, keepdims=True)


def spectrum(images: Pixels) -> Floats:
    """The strength at each spatial frequency: an image's texture, whatever a backbone has learned."""
    across = images.shape[1] // SIDE
    whole = images[:, : across * SIDE, : across * SIDE]
    grey = whole[..., 0].astype(np.float32) + whole[..., 1] + whole[..., 2]
    rows = grey.reshape(-1, across, SIDE, across, SIDE).swapaxes(2, 3)
    # One small product for each row of blocks, which beats an FFT and wakes none of BLAS's threads.
    blocks = rows.reshape(-1, across, across, SIDE**2)
    power = np.square(blocks @ COSINES) + np.square(blocks @ SINES)
    return np.sqrt(np.sqrt(power)).mean(axis=(1, 2))


def padded(images: Pixels, size: int) -> Pixels:
    """Kernels round differently by shape, and features should not depend on a batch's length."""
    lacking = size - len(images)
    return np.pad(images, [(0, lacking), (0, 0), (0, 0), (0, 0)]) if lacking else images


def probe(count: int, side: int) -> Pixels:
    """Noise, each image of its own brightness and colour so that they get different answers."""
    rng = np.random.default_rng(0)
    noise = rng.random((count, side, side, 3)) * rng.integers(256, size=(count, 1, 1, 3))
    return noise.astype(np.uint8)
