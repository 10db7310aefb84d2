"""From a reader's table to a checked Dataset."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.core.limits import check_limit
from cdro.data import celeba, custom, painted_digits, waterbirds
from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageArray, ImageFiles
from cdro.data.images import Decoder, Geometry
from cdro.data.index import LEFT_OUT, SPLITS, Attribute, Index, Truth
from cdro.data.settings import DataSettings
from cdro.data.source import Source
from cdro.runtime.parallel import in_parallel, progress

READERS: dict[str, Callable[[DataSettings], Source]] = {
    "embedded_digits": painted_digits.read_embedded,
    "full_digits": painted_digits.read_full,
    "waterbirds": waterbirds.read,
    "celeba": celeba.read,
    "custom": custom.read,
}
THUMBNAIL = Geometry(size=32, resize=32, squash=True)


def read_dataset(settings: DataSettings, given: object = None) -> Dataset:
    """Read the data set, or the `given` DataFrame in its place, and open every image to check it."""
    frame = given if isinstance(given, pd.DataFrame) else None
    source = READERS[settings.reader](settings) if frame is None else custom.read(settings, frame)
    index = index_of(source.table, source.notes)
    images: ImageArray | ImageFiles
    if isinstance(source.images, Path):
        images, pictures = _open_all([source.images / path for path in index.paths])
    else:
        images = ImageArray(source.images)
        pictures = [images.digest(row) for row in range(len(images))]
    return Dataset(without_leaks(index, pictures), truth_in(source.table, source.shortcuts), images)


def index_of(table: pd.DataFrame, notes: list[str], label: Attribute | None = None) -> Index:
    label = label or _encode(table["label"])
    check_limit(len(table), limits.IMAGES, "images", "Train on a sample of them.")
    check_limit(len(label.values), limits.CLASSES, "classes", "Check that `label` holds the class.")
    splits = pd.Categorical(table["split"], SPLITS).codes
    return _checked(Index(table["path"].tolist(), label.values, label.codes, splits, notes))


def truth_in(table: pd.DataFrame, shortcuts: list[str]) -> Truth:
    names = table.columns.difference(["path", "label", "split"])
    return Truth({name: _encode(table[name]) for name in names}, shortcuts)


def _encode(column: "pd.Series[str]") -> Attribute:
    codes, values = pd.factorize(column, sort=True)
    return Attribute(values.tolist(), codes)


def _checked(index: Index) -> Index:
    if len(index.classes) < 2:
        raise CdroError(f"Every image has the class {index.classes[0]}. A classifier needs two.")
    for split in SPLITS:
        if not len(index.rows(split)):
            advice = "Add images, and see that they are not copies of those in another split."
            raise CdroError(f"The {split} split has no images of its own.", advice)
    counts = np.bincount(index.labels[index.rows("train")], minlength=len(index.classes))
    if unseen := [name for name, count in zip(index.classes, counts, strict=True) if not count]:
        advice = "Check its spelling, add training images of it, or remove its other images."
        raise CdroError(f"No training image has the class {some(unseen)}.", advice)
    return index


def _open_all(paths: list[Path]) -> tuple[ImageFiles, list[str]]:
    """The files with their hashes, and a hash of each picture that its file format does not change."""
    decoder, files, pictures = Decoder(THUMBNAIL), [], []

    def hashes(path: Path) -> tuple[str, str]:
        picture = hashlib.sha256(decoder(path).tobytes()).hexdigest()
        content = b"" if path in decoder.faults else path.read_bytes()
        return hashlib.sha256(content).hexdigest(), picture

    with progress("Reading", len(paths)) as bar:
        for batch in in_parallel(hashes, paths):
            files += [file for file, _ in batch]
            pictures += [picture for _, picture in batch]
            bar.update(len(batch))
    decoder.check(len(paths), "Replace them, correct their paths, or take them out of the data.")
    return ImageFiles([*map(str, paths)], files), pictures


def without_leaks(index: Index, hashes: list[str]) -> Index:
    """An image that is in several splits stays in the last, so that no score is inflated."""
    last = pd.Series(index.splits).groupby(np.array(hashes, object)).transform("max").to_numpy()
    leaked = np.flatnonzero(index.splits < last)
    if not len(leaked):
        return index
    names = some([index.paths[row] for row in leaked], 3)
    note = f"{len(leaked):,} images were left out, as a later split has the same picture: {names}."
    splits = np.where(index.splits < last, LEFT_OUT, index.splits)
    return _checked(replace(index, splits=splits, notes=[*index.notes, note]))
