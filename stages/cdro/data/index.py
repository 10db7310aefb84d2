"""What is known of each image: its path, class and split, and apart from those its true values."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cdro.core.arrays import Flags, Ints

SPLITS = ("train", "val", "test")
LEFT_OUT = -1
UNKNOWN = -1
FOLDS, NO_FOLD = 5, -1
UNNAMED = "a"  # SubpopBench's column of true values, which does not say what they are of


@dataclass(frozen=True)
class Index:
    """One entry an image. Every per-image array in the pipeline has its rows in this order."""

    paths: list[str]
    classes: list[str]
    labels: Ints  # positions in `classes`
    splits: Ints  # positions in SPLITS, or LEFT_OUT
    notes: list[str]  # what a reader of the results should know about this copy of the data
    units: Ints | None = None  # images with one id are copies, or of one patient, lesion or video
    folds: Ints | None = None  # for cross-fitting. The user's held-out images have NO_FOLD
    given: list[str] = field(default_factory=lambda: [*SPLITS])  # the splits that we did not make
    made: list[str] = field(default_factory=list)  # notes on the splits that we did make
    hashes: Ints | None = None  # the start of each file's SHA-256
    audited: Ints | None = None  # the images that an audit grades

    def __len__(self) -> int:
        return len(self.labels)

    def name_of(self, predicted: int) -> str:
        """An audited model may predict a class that the data lacks."""
        return self.classes[predicted] if predicted < len(self.classes) else "(another class)"

    def rows(self, split: str) -> Ints:
        return np.flatnonzero(self.splits == SPLITS.index(split))

    def random_folds(self, rows: Ints, seed: int) -> Ints:
        """For every image, with NO_FOLD outside `rows`. A unit stays in one fold."""
        units = np.unique(rows if self.units is None else self.units[rows], return_inverse=True)[1]
        folds = np.full(len(self), NO_FOLD)
        folds[rows] = np.random.default_rng(seed).permutation(units.max() + 1)[units] % FOLDS
        return folds

    @property
    def training(self) -> Ints:
        return self.rows("train") if self.folds is None else np.flatnonzero(self.folds != NO_FOLD)

    @property
    def validation(self) -> Ints:
        return self.rows("val") if self.folds is None else self.training

    @property
    def cross_fitted(self) -> bool:
        """Whether models are graded on every image, each by a head that did not learn from it."""
        return self.folds is not None and not {"val", "test"} & {*self.given}

    @property
    def graded_on_val(self) -> bool:
        """Whether the user's val split stands in for a test."""
        return self.folds is not None and "val" in self.given and "test" not in self.given

    @property
    def graded(self) -> Ints:
        if self.audited is not None:
            return self.audited
        return self.parts[-1]

    @property
    def parts(self) -> list[Ints]:
        """The training images, and then each split that lies outside them. The last grades."""
        others = [self.rows("val"), self.rows("test")]
        if self.folds is not None:
            others = [np.flatnonzero((self.folds == NO_FOLD) & (self.splits != LEFT_OUT))]
        return [self.training, *filter(len, others)]


@dataclass(frozen=True)
class Attribute:
    values: list[str]
    codes: Ints  # for each image, a position in `values`, or UNKNOWN

    def without(self, images: Flags) -> Self:
        return replace(self, codes=np.where(images, UNKNOWN, self.codes))

    def recoded(self, values: list[str]) -> Ints:
        """The codes as positions in other `values`, matched by name in any letter case."""
        position = {value.casefold(): code for code, value in enumerate(values)}
        lookup = [position.get(value.casefold(), UNKNOWN) for value in self.values]
        return np.array([*lookup, UNKNOWN])[self.codes]


Attributes = dict[str, Attribute]


@dataclass(frozen=True)
class Truth:
    """True attribute values, kept apart from the index so that it is plain who reads them."""

    attributes: dict[str, Attribute]
    shortcuts: list[str]  # the attributes by which the data set itself defines its groups

    def find(self, name: str) -> Attribute | None:
        """The attribute of this name, whatever its letter case, spaces and underscores."""
        return next(
            (a for key, a in self.attributes.items() if plain_name(key) == plain_name(name)), None
        )

    def about(self, suspects: Collection[str]) -> Attributes:
        """The true values of each of `suspects` that has them. A lone one may have UNNAMED's."""
        found = {name: attribute for name in suspects if (attribute := self.find(name))}
        if not found and len(suspects) == 1 and self.shortcuts == [UNNAMED]:
            return dict.fromkeys(suspects, self.attributes[UNNAMED])
        return found

    def defining(self, suspects: Collection[str]) -> Attributes:
        """Those that make the true groups: a benchmark's own, or else the suspects'."""
        own = {name: self.attributes[name] for name in self.shortcuts}
        return (self.about(suspects) or own) if self.shortcuts in ([], [UNNAMED]) else own


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name).casefold())
