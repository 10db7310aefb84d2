"""Shortcuts that can be painted onto a figure, be it a digit or a drawn concept."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import ImageColor

from cdro.core.arrays import Array, Floats, NamedArrays, Pixels

SIZE = 32
Y, X = np.mgrid[:SIZE, :SIZE].astype(np.float32)


def paint(ink: Array, values: dict[str, list[str]], codes: NamedArrays, rng: Generator) -> Pixels:
    """White-on-black figures, (images, 32, 32), with each attribute's value painted on."""
    cover = ink[..., None] / np.float32(255)
    images = cover.repeat(3, axis=-1)
    for attribute, painter in PAINTERS.items():
        for code, value in enumerate(values.get(attribute, [])):
            rows = np.flatnonzero(codes[attribute] == code)
            images[rows] = painter(images[rows], cover[rows], value, rng)
    return (images.clip(0, 1) * 255).round().astype(np.uint8)


def _colour(images: Floats, cover: Floats, value: str, rng: Generator) -> Floats:
    """The figure in a colour."""
    return images * np.array(ImageColor.getcolor(value, "RGB"), np.float32) / 255


def _texture(images: Floats, cover: Floats, value: str, rng: Generator) -> Floats:
    """A grey pattern behind the figure. Its period, phase and brightness vary for all alike."""
    drawn = rng.uniform((4, 0, 0, 0.25), (7, 7, 7, 0.5), (len(images), 1, 1, 4))
    period, x_phase, y_phase, brightness = drawn.transpose(3, 0, 1, 2)

    def wave(position: Floats, phase: Floats) -> Floats:
        return np.sin(2 * np.pi * position / period + phase)

    patterns: dict[str, Callable[[], Floats]] = {
        "horizontal": lambda: wave(Y, y_phase),
        "vertical": lambda: wave(X, x_phase),
        "diagonal": lambda: wave((X + Y) / 2**0.5, x_phase),
        "checks": lambda: wave(X, x_phase) * wave(Y, y_phase),
        "grain": lambda: rng.uniform(-1, 1, images.shape[:3]),
    }
    background = brightness * (patterns[value]() + 1) / 2
    return images + (1 - cover) * background[..., None]


def _patch(images: Floats, cover: Floats, value: str, rng: Generator) -> Floats:
    """A white mark, 5 pixels wide, near a random corner."""
    left, top = rng.choice([1, 2, SIZE - 7, SIZE - 6], (2, len(images), 1, 1))
    across, down = abs(X - left - 2), abs(Y - top - 2)
    from_centre = np.maximum(across, down)
    marks = {"block": True, "cross": across == down, "ring": from_centre == 2}
    return np.where(((from_centre <= 2) & marks[value])[..., None], 1, images)


PAINTERS = {"colour": _colour, "texture": _texture, "patch": _patch}
