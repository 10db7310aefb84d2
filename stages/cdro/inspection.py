"""Reading data as `fit` does. It stands apart from api.py so as not to import torch."""

from typing import Any

from cdro.config.params import Tree, settings_from
from cdro.config.resolve import resolve
from cdro.data.dataset import Dataset
from cdro.data.read import read_dataset
from cdro.storage.files import Folder


def read(
    data: Any = None, *, images: Folder | None = None, settings: Tree | None = None
) -> Dataset:
    """A folder, a table's file or a DataFrame, as `fit` reads it: see its `table` and `notes`."""
    return read_dataset(resolve(settings_from(data, None, images, settings)).data, data)
