"""Telling segmentation masks from the pictures that they belong to."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from cdro.data.images import UnreadableImageError, open_image

MASK = re.compile(r"(?i)[-_. ]*(mask|trimap|segmentation|ground.?truth)s?(_\d)?")
SAMPLE = 3  # files of a folder whose pixels are looked at


def masks_among(paths: list[str], folder: Path) -> set[str]:
    """Those that are called masks, have a picture of the same name, and hold flat regions.

    No name is enough, since a class may be called mask too.
    """
    called = dict.fromkeys(filter(MASK.search, paths))
    pictures = {_stem(path) for path in paths if path not in called} if called else set()
    by_folder = defaultdict(list)
    for path in called:
        if MASK.sub("", _stem(path)) in pictures:
            by_folder[path.rpartition("/")[0]].append(path)
    flat = (own for own in by_folder.values() if all(_is_flat(folder / p) for p in own[:SAMPLE]))
    return {path for own in flat for path in own}


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _is_flat(path: Path) -> bool:
    try:
        counts = np.sort(open_image(path.read_bytes(), 256).convert("L").histogram())
    except (OSError, UnreadableImageError):
        return False
    return bool(counts[-8:].sum() > 0.9 * counts.sum())
