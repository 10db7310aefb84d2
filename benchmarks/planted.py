"""Folders of look-alike scenes, in which a mark goes with one class."""

import numpy as np
import pandas as pd
from PIL import Image

from cdro.data.listing import find_images

IMAGES, SKEW = 600, 0.95  # of a class


def planted(root, folder, classes, mark=None):
    """A table of path, label and mark. With no mark, it is a control."""
    rng, rows = np.random.default_rng(0), []
    for number, label in enumerate(classes):
        for file in find_images(root / "scenes" / label)[-IMAGES:]:
            marked = bool(mark) and (rng.random() < SKEW) == (number == 0)
            image, path = Image.open(file).convert("RGB"), folder / f"{label}_{file.name}"
            (mark(image, rng) if marked else image).save(path, quality=90)
            rows.append((str(path), label, marked))
    return pd.DataFrame(rows, columns=["path", "label", "mark"])
