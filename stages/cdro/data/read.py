"""From a reader's table to a checked Dataset."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdro.core import limits
from cdro.core.arrays import Array, Ints
from cdro.core.errors import CdroError, some
from cdro.core.limits import check_limit
from cdro.data import celeba, custom, duplicates, painted_digits, waterbirds
from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageArray, ImageFiles, content_of
from cdro.data.images import Decoder, UnreadableImageError, open_image
from cdro.data.index import LEFT_OUT, SPLITS, Attribute, Index, Truth
from cdro.data.levels import Levels, Scale, common_levels
from cdro.data.settings import DataSettings
from cdro.data.source import Source
from cdro.data.splits import NOT_GIVEN, settle_splits
from cdro.runtime.parallel import over_files, progress

READERS: dict[str, Callable[[DataSettings], Source]] = {
    "embedded_digits": painted_digits.read_embedded,
    "full_digits": painted_digits.read_full,
    "waterbirds": waterbirds.read,
    "celeba": celeba.read,
    "custom": custom.read,
}


def read_dataset(settings: DataSettings, given: object = None, to_train: bool = True) -> Dataset:
    """Read the data set, or the `given` DataFrame in its place, and open every image to check it."""
    frame = given if isinstance(given, pd.DataFrame) else None
    source = READERS[settings.reader](settings) if frame is None else custom.read(settings, frame)
    index, truth = index_of(source.table, source.notes), truth_in(source.table, source.shortcuts)
    if not isinstance(source.images, Path):
        return Dataset(checked(index), truth, ImageArray(source.images))
    own = settings.reader == "custom"  # the benchmarks keep their official splits
    files = [os.path.join(source.images, path) for path in index.paths]  # noqa: PTH118
    digests, signatures, ranges = _open_all(files, own)
    if own:
        copies = duplicates.copy_groups(signatures)
        index = settle_splits(
            index, index.paths, codes_of(digests), copies, source.units, settings.seed
        )
    index = replace(index, hashes=np.array([int(digest[:15], 16) for digest in digests]))
    levels: Scale = "own"
    if deep := [ranges[row] for row in index.rows("train") if row in ranges]:
        low, high = levels = common_levels(deep)
        index.notes.append(
            f"Images of over 8 bits are shown with {low:g} black and {high:g} white."
        )
    return Dataset(
        checked(index) if to_train else index, truth, ImageFiles([*files], digests, levels)
    )


def index_of(table: pd.DataFrame, notes: list[str], label: Attribute | None = None) -> Index:
    label = label or _encode(table["label"])
    check_limit(len(table), limits.IMAGES, "images", "Train on a sample of them.")
    check_limit(
        len(label.values), limits.CLASSES, "classes", "Name the column of classes with --label."
    )
    if len(label.values) < 2:
        raise CdroError(f"Every image has the class {label.values[0]}. A classifier needs two.")
    codes = {name: code for code, name in enumerate(SPLITS)} | {"none": LEFT_OUT}
    splits = np.array([codes.get(name, NOT_GIVEN) for name in table["split"]], np.int8)
    return Index(table["path"].tolist(), label.values, label.codes, splits, notes)


def truth_in(table: pd.DataFrame, shortcuts: list[str]) -> Truth:
    names = table.columns.difference(["path", "label", "split"])
    return Truth({name: _encode(table[name]) for name in names}, shortcuts)


def codes_of(texts: list[str]) -> Ints:
    return pd.factorize(np.array(texts, object))[0]


def _encode(column: "pd.Series[str]") -> Attribute:
    codes, values = pd.factorize(column.mask(column == ""), sort=True)
    return Attribute(values.tolist(), codes)


def checked(index: Index) -> Index:
    said = "".join(f"\n  {note}" for note in index.notes + index.made)
    for split in SPLITS:
        if not len(index.rows(split)):
            advice = f"Each class needs three distinct images or units. The data was read so:{said}"
            raise CdroError(f"The {split} split has no images of its own.", advice)
    counts = np.bincount(index.labels[index.rows("train")], minlength=len(index.classes))
    if unseen := [name for name, count in zip(index.classes, counts, strict=True) if not count]:
        advice = (
            f"Check its spelling, add training images, or list the others in data.classes.{said}"
        )
        raise CdroError(f"No training image has the class {some(unseen)}.", advice)
    return index


def _open_all(files: list[str], sign: bool) -> tuple[list[str], Array, dict[int, Levels]]:
    """Each file's hash and signature, and the range of those that have more than 8 bits."""
    decoder, signatures = Decoder(), []
    digests: list[str] = []
    ranges: dict[int, Levels] = {}
    with progress("Reading", len(files)) as bar:
        for batch in over_files(partial(_open, sign), files, files):
            for row, one in enumerate(batch, len(digests)):
                if one.fault:
                    decoder.faults[Path(files[row])] = one.fault
                if one.levels:
                    ranges[row] = one.levels
            signatures += [] if decoder.faults else [np.stack([one.signature for one in batch])]
            digests += [one.digest for one in batch]
            bar.update(len(batch))
    decoder.check(len(files), "Replace them, correct their paths, or take them out of the data.")
    return digests, np.concatenate(signatures), ranges


class Opened(NamedTuple):
    digest: str
    signature: Array
    levels: Levels | None = None
    fault: str = ""


def _open(sign: bool, file: str) -> Opened:
    try:
        image = open_image(content := content_of(file), duplicates.SIDE)
    except (OSError, UnreadableImageError) as error:
        fault = "missing" if isinstance(error, FileNotFoundError) else str(error)
        return Opened("", np.empty(0), fault=fault)
    signature = duplicates.signature(image) if sign else np.empty(0)
    return Opened(hashlib.sha256(content).hexdigest(), signature, image.info.get("range"))
