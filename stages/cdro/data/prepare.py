"""From a reader's table to the index, the truth and one array of pixels."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cdro.data import painted_digits
from cdro.data.attributes import Attribute, Truth
from cdro.data.images import fit, in_parallel, open_image
from cdro.data.index import SPLITS, Index
from cdro.data.source import Source
from cdro.progress import progress
from cdro.settings.schema import DataSettings, Geometry
from cdro.storage import writing_rows

READERS: dict[str, Callable[[DataSettings], Source]] = {
    "embedded_digits": painted_digits.read_embedded,
    "full_digits": painted_digits.read_full,
}


def prepare(settings: DataSettings, geometry: Geometry, images: Path) -> tuple[Index, Truth]:
    """Read the data set, and write its pixels to `images`."""
    source = READERS[settings.reader](settings)
    _write_pixels(source, geometry, images)
    table = source.table
    label = _encode(table["label"])
    splits = pd.Categorical(table["split"], SPLITS).codes
    index = Index(table["path"].tolist(), label.values, label.codes, splits, source.notes)
    names = table.columns.difference(["path", "label", "split"])
    return index, Truth({name: _encode(table[name]) for name in names}, source.shortcuts)


def _encode(column: "pd.Series[str]") -> Attribute:
    codes, values = pd.factorize(column, sort=True)
    return Attribute(values.tolist(), codes)


def _write_pixels(source: Source, geometry: Geometry, path: Path) -> None:
    images, count = source.images, len(source.table)
    shape = (count, geometry.size, geometry.size, 3)
    with writing_rows(path, shape, np.uint8) as file, progress("Preparing", count) as bar:
        if isinstance(images, Path):
            batches = in_parallel(
                lambda name: fit(open_image(images / name), geometry), source.table["path"]
            )
        elif images.shape == shape and geometry.resize == geometry.size:
            batches = iter([images])
        else:
            batches = in_parallel(lambda image: fit(Image.fromarray(image), geometry), images)
        for batch in batches:
            file.write(np.asarray(batch).data)
            bar.update(len(batch))
