"""Refusing images that a run would not notice changes in."""

import os
from collections.abc import Iterable
from pathlib import Path

from cdro.core.errors import CdroError
from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageFiles
from cdro.data.settings import DataSettings


def common_folder(files: Iterable[object]) -> Path:
    """The innermost folder that holds every file."""
    folders = {str(file).rpartition(os.sep)[0] for file in files}
    return Path(os.path.commonpath([os.path.abspath(folder) for folder in folders]))  # noqa: PTH100


def check_images_watched(dataset: Dataset, settings: DataSettings) -> None:
    if settings.reader == "custom" and isinstance(dataset.images, ImageFiles):
        home, watched = common_folder(dataset.images.files), (settings.root, settings.images)
        above = {folder.resolve() for folder in (home, *home.parents, *home.resolve().parents)}
        if not above & {path.resolve() for path in watched if path}:
            advice = "Set data.images to that folder."
            raise CdroError(f"A later run would not notice changes in {home}.", advice)
