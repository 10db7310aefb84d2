"""The benchmarks' data, as files that any environment can read."""

import numpy as np
from PIL import Image

from cdro.data.listing import find_images
from cdro.data.prepare import prepare
from cdro.groups.groups import Groups
from cdro.models.backbone import lenet
from cdro.settings.resolve import resolve

SGD = {"lr": 1e-3, "weight_decay": 5e-4, "batch_size": 32}  # the paper's, on CMNIST


def digits(folder, root, count=None):
    """Full CMNIST, or its first `count` training images."""
    settings = resolve({"dataset": "cmnist", "data": {"root": str(root)}})
    index, truth = prepare(settings.data, lenet().geometry, folder / "images.npy")
    arrays = {
        "images": np.load(folder / "images.npy"),
        "labels": index.labels,
        "groups": Groups.of(index, truth.attributes).ids,
        "splits": index.splits,
    }
    np.savez(folder / "digits.npz", **{name: array[:count] for name, array in arrays.items()})
    return str(folder / "digits.npz")


def photographs(folder, root, count):
    """The first images under `root`, or else made-up ones. Their labels mean nothing."""
    files = find_images(root)[:count] if root else [folder / f"{n}.jpg" for n in range(count)]
    for file in () if root else files:
        Image.effect_noise((100, 75), 60).resize((500, 375)).convert("RGB").save(file)
    groups = np.arange(len(files)) % 4
    np.savez(folder / "photos.npz", images=list(map(str, files)), labels=groups // 2, groups=groups)
    return str(folder / "photos.npz")
