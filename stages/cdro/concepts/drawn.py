"""Concepts for painted digits, drawn with no model and no look at the data."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from cdro.concepts.concepts import ConceptImage
from cdro.concepts.settings import ConceptSettings
from cdro.core.arrays import Array
from cdro.data.images import png
from cdro.data.painting import SIZE, paint

LETTERS = "ACEFHKMNPRTUVWXY"  # none that passes for a digit
SCALE = 3  # figures are drawn large and shrunk, which smooths their edges
SIDE = SIZE * SCALE
_font = cache(ImageFont.load_default)


def draw_concepts(settings: ConceptSettings) -> Iterator[ConceptImage]:
    """`count` figures for each value, with that attribute alone painted on."""
    for attribute, values in settings.painted.items():
        for value in values:
            for number in range(settings.count):
                # Seeded by name, so that neither the count nor the order of values changes an image.
                name = f"{attribute}/{value}".encode()
                rng = np.random.default_rng([settings.seed, number, *name])
                ink = _ink(settings.figure, attribute, rng)[None]
                (image,) = paint(ink, {attribute: [value]}, {attribute: np.zeros(1, int)}, rng)
                yield ConceptImage(attribute, value, png(Image.fromarray(image)), ".png", {})


def _ink(figure: str, attribute: str, rng: Generator) -> Array:
    if figure == "swatches":
        # A colour shows on the figure, so its swatch is all figure. The others show around it.
        shade = rng.integers(128, 256) if attribute == "colour" else 0
        return np.full((SIZE, SIZE), shade, np.uint8)
    canvas = Image.new("L", (SIDE, SIDE))
    draw = ImageDraw.Draw(canvas)
    x, y = rng.uniform(0.42, 0.58, 2) * SIDE
    if figure == "letters":
        font = _font(round(rng.uniform(0.6, 0.85) * SIDE))
        letter, boldness = rng.choice(list(LETTERS)), int(rng.integers(0, 3))
        draw.text((x, y), letter, 255, font, anchor="mm", stroke_width=boldness)
        canvas = canvas.rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR)
    else:
        circle = (x, y, rng.uniform(0.18, 0.34) * SIDE)
        sides, turn = int(rng.choice([3, 4, 5, 6, 24])), rng.uniform(0, 360)
        fill = 255 * int(rng.integers(2))
        draw.regular_polygon(circle, sides, turn, fill, outline=255, width=2 * SCALE)
    return np.asarray(canvas.reduce(SCALE))
