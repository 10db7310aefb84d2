"""What is known of each image: its path, class and split, and apart from those its true values."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cdro.core.arrays import Ints

SPLITS = ("train", "val", "test")
LEFT_OUT = -1
UNKNOWN = -1
UNNAMED = "a"  # SubpopBench's column of true values, which does not say what they are of


@dataclass(frozen=True)
class Index:
    """One entry an image. Every per-image array in the pipeline has its rows in this order."""

    paths: list[str]
    classes: list[str]
    labels: Ints  # positions in `classes`
    splits: Ints  # positions in SPLITS, or LEFT_OUT
    notes: list[str]  # what a reader of the results should know about this copy of the data

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, split: str) -> Ints:
        return np.flatnonzero(self.splits == SPLITS.index(split))


@dataclass(frozen=True)
class Attribute:
    values: list[str]
    codes: Ints  # for each image, a position in `values`, or UNKNOWN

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
        """The attribute of this name, in any letter case."""
        found = (a for key, a in self.attributes.items() if key.casefold() == name.casefold())
        return next(found, None)

    def for_grading(self, suspects: Iterable[str], rows: Ints) -> dict[str, Attribute]:
        """The attributes that define true groups, or none if `rows` lack some of their values."""
        named = {name.casefold() for name in (self.shortcuts or suspects)}
        found = {name: a for name, a in self.attributes.items() if name.casefold() in named}
        whole = all((a.codes[rows] != UNKNOWN).all() for a in found.values())
        return found if whole and len(found) == len(named) else {}
