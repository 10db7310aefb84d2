"""From a reader's table to the index, the truth and one array of pixels."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cdro import limits
from cdro.arrays import Pixels
from cdro.data import celeba, custom, painted_digits, waterbirds
from cdro.data.attributes import Attribute, Truth
from cdro.data.images import Decoder, fit
from cdro.data.index import LEFT_OUT, SPLITS, Index
from cdro.data.listing import refuse_links
from cdro.data.source import Source
from cdro.errors import CdroError, some
from cdro.limits import check_limit
from cdro.parallel import in_parallel
from cdro.progress import progress
from cdro.rows import start_rows
from cdro.settings.schema import DataSettings, Geometry
from cdro.storage import writing

READERS: dict[str, Callable[[DataSettings], Source]] = {
    "embedded_digits": painted_digits.read_embedded,
    "full_digits": painted_digits.read_full,
    "waterbirds": waterbirds.read,
    "celeba": celeba.read,
    "custom": custom.read,
}


def prepare(settings: DataSettings, geometry: Geometry, images: Path) -> tuple[Index, Truth]:
    """Read the data set, and write its pixels to `images`."""
    source = READERS[settings.reader](settings)
    if isinstance(source.images, Path):
        for watched in {settings.root, settings.images}:
            refuse_links(watched, source.images)
    table = source.table
    label = _encode(table["label"])
    check_limit(len(table), limits.IMAGES, "images", "Train on a sample of them.")
    check_limit(len(label.values), limits.CLASSES, "classes", "Check that `label` holds the class.")
    splits = pd.Categorical(table["split"], SPLITS).codes
    index = Index(table["path"].tolist(), label.values, label.codes, splits, source.notes)
    _check_splits(index)
    index = _without_leaks(index, _write_pixels(source, geometry, images))
    _check_splits(index)
    names = table.columns.difference(["path", "label", "split"])
    return index, Truth({name: _encode(table[name]) for name in names}, source.shortcuts)


def _encode(column: "pd.Series[str]") -> Attribute:
    codes, values = pd.factorize(column, sort=True)
    return Attribute(values.tolist(), codes)


def _check_splits(index: Index) -> None:
    if len(index.classes) < 2:
        raise CdroError(f"Every image has the class {index.classes[0]}. A classifier needs two.")
    for split in SPLITS:
        if not len(index.rows(split)):
            raise CdroError(
                f"The {split} split has no images of its own.\n"
                "Add images, and see that they are not copies of those in another split."
            )
    counts = np.bincount(index.labels[index.rows("train")], minlength=len(index.classes))
    if unseen := [name for name, count in zip(index.classes, counts, strict=True) if not count]:
        raise CdroError(
            f"No training image has the class {some(unseen)}.\n"
            "Check its spelling, add training images of it, or remove its other images."
        )


def _write_pixels(source: Source, geometry: Geometry, path: Path) -> list[bytes]:
    """Returns a hash of each image."""
    images, count = source.images, len(source.table)
    shape, decoder, hashes = (count, geometry.size, geometry.size, 3), Decoder(geometry), []
    batches: Iterable[Pixels | list[Pixels]]
    with writing(path) as file, progress("Preparing", count) as bar:
        start_rows(file, shape, np.uint8)
        if isinstance(images, Path):
            batches = in_parallel(decoder, (images / name for name in source.table["path"]))
        elif images.shape == shape and geometry.resize == geometry.size:
            batches = [images]
        else:
            batches = in_parallel(lambda image: fit(Image.fromarray(image), geometry), images)
        for batch in batches:
            for image in batch:
                file.write(image.data)
                hashes.append(hashlib.sha256(image.data).digest())
            bar.update(len(batch))
        bar.close()
        decoder.check(count, "Replace them, mend their paths, or take them out of the data.")
    return hashes


def _without_leaks(index: Index, hashes: list[bytes]) -> Index:
    """An image that stands in several splits stays in the last, so that no score is flattered."""
    last = pd.Series(index.splits).groupby(np.array(hashes, object)).transform("max").to_numpy()
    leaked = np.flatnonzero(index.splits < last)
    if not len(leaked):
        return index
    note = (
        f"{len(leaked):,} images were left out because a later split has the same picture: "
        f"{some([index.paths[row] for row in leaked], 3)}."
    )
    splits = np.where(index.splits < last, LEFT_OUT, index.splits)
    return replace(index, splits=splits, notes=[*index.notes, note])
