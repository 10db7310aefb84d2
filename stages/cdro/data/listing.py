"""Finding the image files in a folder."""

import os
from pathlib import Path

from cdro.errors import CdroError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif"}
SUFFIXES |= {".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
# Photographs that we cannot decode. They are reported, where other files are passed over.
UNSUPPORTED = {".heic", ".heif"}


def find_images(folder: Path) -> list[Path]:
    """Image files at any depth, in order, without hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = filter(_is_visible, folders)
        found += [Path(parent, name) for name in names if _is_visible(name)]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES | UNSUPPORTED)


def refuse_links(watched: Path, used: Path) -> None:
    """DVC does not look into linked folders, so images in `used` that lie in one could go stale."""
    for parent, folders, _ in os.walk(watched):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            ours, theirs = used.absolute(), link.absolute()
            if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
                raise CdroError(
                    f"{link} is a link to a folder, in which DVC would not notice changes.\n"
                    f"Name the real folder ({link.resolve()}), or link the files one by one."
                )


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")
