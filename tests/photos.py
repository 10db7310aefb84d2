"""Made-up product photographs: a disc or a bar, before a backdrop that mostly goes with it."""

import numpy as np
from PIL import Image, ImageDraw

BACKDROPS = {"lawn": (60, 150, 60), "studio": (215, 215, 230)}


def photo(path, shape, backdrop, rng):
    pixels = rng.normal(BACKDROPS[backdrop], 8, (60, 80, 3)) + rng.normal(0, 6, 3)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    x, y, colour = *rng.integers((34, 26), (46, 34)), tuple(rng.integers(90, size=3))
    draw = ImageDraw.Draw(image)
    if shape == "disc":
        draw.ellipse((x - 13, y - 13, x + 13, y + 13), colour)
    elif shape == "bar":
        draw.rectangle((x - 20, y - 6, x + 20, y + 6), colour)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def make_photos(folder, count):
    """Write `count` images into class folders, and return each one's path, class and backdrop."""
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        label = number % 2
        backdrop = list(BACKDROPS)[label ^ (number % 10 < 2)]
        shape = ("disc", "bar")[label]
        rows.append((f"{shape}/{number}.jpg", shape, backdrop))
        photo(folder / rows[-1][0], shape, backdrop, rng)
    return rows


def make_concepts(folder, count=8):
    rng = np.random.default_rng(1)
    for backdrop in BACKDROPS:
        for number in range(count):
            photo(folder / f"backdrop/{backdrop}/{number}.jpg", None, backdrop, rng)
