"""Groups: a class with one value of each attribute."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from cdro.core.arrays import Flags, Floats, Ints
from cdro.data.index import UNKNOWN, Attribute, Attributes, Index


@dataclass(frozen=True)
class Groups:
    names: list[str]  # every class with every combination of values, empty ones too
    ids: Ints  # for each image, a position in `names`, or UNKNOWN

    @classmethod
    def of(cls, index: Index, attributes: Attributes) -> Self:
        factors = [Attribute(index.classes, index.labels), *attributes.values()]
        codes = np.stack([factor.codes for factor in factors])
        ids = np.ravel_multi_index(tuple(codes), [len(f.values) for f in factors], mode="clip")
        names = [" / ".join(parts) for parts in product(*(factor.values for factor in factors))]
        return cls(names, np.where((codes == UNKNOWN).any(axis=0), UNKNOWN, ids))

    def sizes(self, rows: Ints) -> Ints:
        ids = self.ids[rows]
        return np.bincount(ids[ids != UNKNOWN], minlength=len(self.names))

    def shares(self, rows: Ints, flags: Flags) -> Floats:
        """The share of each group's `rows` that is flagged. NaN for a group with none."""
        sizes = self.sizes(rows)
        return self.sizes(rows[flags]) / np.where(sizes > 0, sizes, np.nan)

    def pooled(self, classes: int, rows: Ints, smallest: int) -> Self:
        """With each class's groups of under `smallest` of `rows` made one.

        If that is still too small, it joins the class's largest.
        """
        sizes = self.sizes(rows).reshape(classes, -1)
        own, small = np.arange(sizes.size).reshape(sizes.shape), sizes < smallest
        enough = (sizes * small).sum(axis=1) >= smallest
        hosts = own[:, 0] + np.where(enough, (sizes * small).argmax(axis=1), sizes.argmax(axis=1))
        names = list(self.names)
        for host in hosts[enough]:
            names[host] += " and other rare values"
        moved = np.append(np.where(small, hosts[:, None], own), UNKNOWN)
        return type(self)(names, moved[self.ids])

    def counterexamples(self, classes: int, rows: Ints) -> int:
        """The fewest of `rows` that any class has outside its largest group."""
        sizes = self.sizes(rows).reshape(classes, -1)
        return int((sizes.sum(axis=1) - sizes.max(axis=1)).min())

    def by_class(self, index: Index) -> Ints:
        """The training images' sizes, with a row for each class."""
        return self.sizes(index.training).reshape(len(index.classes), -1)

    def minority(self, index: Index) -> Flags:
        """Whether each image lies outside its class's largest training group."""
        sizes = self.by_class(index)
        largest = sizes.argmax(axis=1) + np.arange(len(sizes)) * sizes.shape[1]
        return self.ids != largest[index.labels]
