"""Colored MNIST and its kin: five classes of digit, with shortcuts painted on."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from cdro.core.arrays import Ints, NamedArrays, chunks
from cdro.data.mnist import Digits, embedded_digits, full_digits
from cdro.data.painting import paint
from cdro.data.settings import DataSettings
from cdro.data.source import Source

CLASSES = np.array(["0-1", "2-3", "4-5", "6-7", "8-9"])


def read_embedded(settings: DataSettings) -> Source:
    """3,200 / 800 / 1,000 digits. So few are held out that each is painted in every way."""
    rng = np.random.default_rng(settings.seed)
    ink, digits = embedded_digits()
    train, val, test = np.split(rng.permutation(len(digits)), [3200, 4000])
    splits = {"train": train, "val": val, "test": test}
    return _source(Digits(ink, digits), splits, settings, rng)


def read_full(settings: DataSettings) -> Source:
    """MNIST's training set split 80/20, and its test set."""
    rng = np.random.default_rng(settings.seed)
    first, second = full_digits(settings.root, may_download=settings.download)
    both = Digits(*(np.concatenate(pair) for pair in zip(first, second, strict=True)))
    count = len(first.digits)
    train, val = np.split(rng.permutation(count), [count * 4 // 5])
    splits = {"train": train, "val": val, "test": np.arange(count, len(both.digits))}
    return _source(both, splits, settings, rng)


def _source(mnist: Digits, splits: NamedArrays, settings: DataSettings, rng: Generator) -> Source:
    every_way = settings.reader == "embedded_digits"
    shortcuts = settings.painted
    counts = [len(values) for values in shortcuts.values()]
    tables = []
    for split, rows in splits.items():
        if split == "train":
            labels = mnist.digits[rows] // 2
            codes = [_correlated(labels, count, settings.p_corr, rng) for count in counts]
        elif every_way:
            ways = np.indices(counts).reshape(len(counts), -1)
            rows, codes = rows.repeat(ways.shape[1]), list(np.tile(ways, len(rows)))
        else:
            codes = [rng.integers(count, size=len(rows)) for count in counts]
        columns = dict(zip(shortcuts, codes, strict=True))
        tables.append(pd.DataFrame({"row": rows, "split": split, **columns}))
    table = pd.concat(tables, ignore_index=True)

    rows = table.pop("row").to_numpy()
    ink = np.pad(mnist.ink[rows], ((0, 0), (2, 2), (2, 2)))
    drawn = {name: table[name].to_numpy() for name in shortcuts}
    parts = ((ink[p], {n: c[p] for n, c in drawn.items()}) for p in chunks(len(ink), 2048))
    painted = [paint(part, shortcuts, codes, rng) for part, codes in parts]
    for name, values in shortcuts.items():
        table[name] = np.array(values)[table[name]]
    table["label"] = CLASSES[mnist.digits[rows] // 2]
    table["path"] = [f"image-{image}-digit-{row}" for image, row in enumerate(rows)]
    return Source(table, np.concatenate(painted), shortcuts=list(shortcuts))


def _correlated(labels: Ints, values: int, p_corr: float, rng: Generator) -> Ints:
    """A share `p_corr` of each class gets the class's own value, and the rest get any."""
    codes = labels % values
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        rest = members[round(p_corr * len(members)) :]
        codes[rest] = rng.integers(values, size=len(rest))
    return codes
