"""How many altered copies the search for copies finds, and how many given images it merges."""

import io
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from PIL import ImageEnhance, ImageOps

from cdro.data.duplicates import SIDE, copy_groups, signature
from cdro.data.images import open_image
from cdro.data.listing import find_images
from projects import show

IMAGES, COPIED = 2000, 200


def saved(image, kind="JPEG", quality=90):
    image.save(file := io.BytesIO(), kind, quality=quality)
    return file.getvalue()


def cropped(image, left, right):
    """By these shares of its side, at the top left and at the bottom right."""
    size = np.array(image.size)
    return image.crop((*size * left, *size * (1 - right)))


CHANGES = {
    "JPEG at quality 30": lambda image: open_image(saved(image, quality=30), 1000),
    "WebP": lambda image: open_image(saved(image, "WEBP", 60), 1000),
    "half the size": lambda image: image.reduce(2),
    "a fifth brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "a fifth less contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
    "shifted by 2%": lambda image: cropped(image, 0.02, 0),
    "2% cut from each side": lambda image: cropped(image, 0.02, 0.02),
    "10% cut from each side": lambda image: cropped(image, 0.1, 0.1),
    "turned by 5 degrees": lambda image: image.rotate(5),
    "mirrored": ImageOps.mirror,
    "grey": lambda image: image.convert("L"),
}


def measure(folder):
    files = np.random.default_rng(0).permutation(np.array(find_images(folder)))[:IMAGES]
    given = [signature(open_image(file, SIDE)) for file in files]
    originals, figures = [open_image(file, 160) for file in files[:COPIED]], {}
    for name, change in CHANGES.items():
        copies = [signature(open_image(saved(change(image)), SIDE)) for image in originals]
        groups = copy_groups(np.stack(given + copies))
        figures[name] = 100 * np.mean(groups[: len(copies)] == groups[len(given) :])
    merged = len(given) - len(set(copy_groups(np.stack(given))))
    return figures | {"given images": len(given), "merged among them": merged}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    show("Found, %", {folder.name: measure(folder) for folder in parser.parse_args().folders})
