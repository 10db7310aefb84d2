"""Attributes with one value an image, whether true or inferred."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdro.arrays import Ints
from cdro.storage import load_arrays, save_arrays

UNKNOWN = -1
UNNAMED = "a"  # SubpopBench's column of true values, which does not say what they are of


@dataclass(frozen=True)
class Attribute:
    values: list[str]
    codes: Ints  # for each image, a position in `values`, or UNKNOWN

    def recoded(self, values: list[str]) -> Ints:
        """The codes as positions in other `values`, matched by name in any letter case."""
        position = {value.casefold(): code for code, value in enumerate(values)}
        lookup = [position.get(value.casefold(), UNKNOWN) for value in self.values]
        return np.array([*lookup, UNKNOWN])[self.codes]


@dataclass(frozen=True)
class Truth:
    """True attribute values, kept in a file of their own so that it is plain who reads them."""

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

    def sample(self, rows: Ints, count: int, seed: int) -> Self:
        """The truth about `count` random images of each value among `rows`, and about no others."""
        shuffled = np.random.default_rng(seed).permutation(rows)
        attributes = {}
        for name, attribute in self.attributes.items():
            codes = np.full_like(attribute.codes, UNKNOWN)
            for code in range(len(attribute.values)):
                codes[shuffled[attribute.codes[shuffled] == code][:count]] = code
            attributes[name] = Attribute(attribute.values, codes)
        return type(self)(attributes, self.shortcuts)

    def save(self, path: Path) -> None:
        save_attributes(path, self.attributes, shortcuts=self.shortcuts)

    @classmethod
    def load(cls, path: Path) -> Self:
        codes, about = load_arrays(path)
        return cls(_attributes(codes, about["values"]), about["shortcuts"])


def save_attributes(path: Path, attributes: Mapping[str, Attribute], **about: object) -> None:
    codes = {name: attribute.codes for name, attribute in attributes.items()}
    values = {name: attribute.values for name, attribute in attributes.items()}
    save_arrays(path, codes, values=values, **about)


def load_attributes(path: Path) -> dict[str, Attribute]:
    codes, about = load_arrays(path)
    return _attributes(codes, about["values"])


def _attributes(codes: Mapping[str, Ints], values: Mapping[str, list[str]]) -> dict[str, Attribute]:
    return {name: Attribute(own, codes[name]) for name, own in values.items()}
