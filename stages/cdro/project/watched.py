"""Refusing images that DVC would not notice changes in."""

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
    if isinstance(dataset.images, ImageFiles):
        home = common_folder(dataset.images.files)
        watched = {settings.root, settings.images or settings.root}
        for folder in watched:
            refuse_links(folder, home)
        inside = any(home.resolve().is_relative_to(path.resolve()) for path in watched)
        if settings.reader == "custom" and not inside:
            advice = "Set data.images to that folder."
            raise CdroError(f"DVC would not notice changes in {home}.", advice)


def refuse_links(watched: Path, used: Path) -> None:
    """DVC does not look into linked folders, so images in `used` that lie in one could go stale."""
    inside = (Path(top, name).absolute() for top, names, _ in os.walk(watched) for name in names)
    for link in filter(Path.is_symlink, inside):
        if used.absolute().is_relative_to(link) or link.is_relative_to(used.absolute()):
            cause = f"{link} is a link to a folder, in which DVC would not notice changes."
            advice = f"Name the real folder ({link.resolve()}), or link the files one by one."
            raise CdroError(cause, advice)
