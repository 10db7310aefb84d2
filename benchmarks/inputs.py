"""The benchmarks' data, as files that any environment can read."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageColor

import cdro
from cdro.data.image_sets import decoded
from cdro.data.listing import find_images
from cdro.encoders.backbone import lenet
from cdro.groups.groups import Groups

SGD = {"lr": 1e-3, "weight_decay": 5e-4, "batch_size": 32}  # the paper's, on CMNIST


@contextmanager
def empty_cache():
    """For this process and those that it starts, so that no earlier run's features save time."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, CDRO_CACHE=folder):
        yield


def digits(folder, root, count=None):
    """Full CMNIST, or its first `count` training images."""
    data = cdro.read(settings={"dataset": "cmnist", "data.root": root})
    index = data.index
    (images,) = decoded(data.images, np.arange(len(index)), lenet().geometry, len(index))
    arrays = {
        "images": images,
        "labels": index.labels,
        "groups": Groups.of(index, data.truth.attributes).ids,
        "splits": index.splits,
    }
    np.savez(folder / "digits.npz", **{name: array[:count] for name, array in arrays.items()})
    return str(folder / "digits.npz")


def photographs(folder, root, count):
    """The first images under `root`, or else made-up ones. Their labels mean nothing."""
    files = (
        find_images(root.resolve())[:count] if root else [folder / f"{n}.jpg" for n in range(count)]
    )
    for file in () if root else files:
        Image.effect_noise((100, 75), 60).resize((500, 375)).convert("RGB").save(file)
    groups = np.arange(len(files)) % 4
    np.savez(folder / "photos.npz", images=list(map(str, files)), labels=groups // 2, groups=groups)
    return str(folder / "photos.npz")


def patterns(folder, count, classes, values, side, suffix):
    """Folders of images and of concepts. A class is a pattern, and nine in ten have its own colour."""
    rng = np.random.default_rng(0)
    colours = [
        ImageColor.getrgb(f"hsv({360 * value // values},80%,90%)") for value in range(values)
    ]

    def write(name, pattern, value):
        (path := folder / f"{name}{suffix}").parent.mkdir(parents=True, exist_ok=True)
        shade = (pattern + rng.normal(0, 0.1, pattern.shape)).clip(0, 1)
        pixels = (shade[..., None] * colours[value]).astype(np.uint8)
        Image.fromarray(pixels).resize((side, side)).save(path)

    own = rng.random((classes, 8, 8))
    for number in range(count):
        label = number % classes
        value = label % values if rng.random() < 0.9 else rng.integers(values)
        write(f"images/{label}/{number}", own[label], value)
    for number in range(20 * values):
        write(f"concepts/colour/{number % values}/{number}", rng.random((8, 8)), number % values)
    return folder / "images", folder / "concepts"


def embeddings(count):
    """X of width 384, y, and each value's examples. The value is the class in 95% of the rows."""
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=count), rng.normal(3, 1, (count, 384)).astype(np.float32)
    X[:, :8] += 3 * (y ^ (rng.random(count) < 0.05))[:, None]
    return X, y, {v: rng.normal(3, 1, (50, 384)) + 3 * v * (np.arange(384) < 8) for v in (0, 1)}
