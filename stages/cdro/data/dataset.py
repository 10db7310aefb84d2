"""A data set as it was read."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cdro.core.errors import some
from cdro.core.text import aligned, counted
from cdro.data.image_sets import ImageFiles, Images
from cdro.data.index import LEFT_OUT, SPLITS, UNKNOWN, Index, Truth

if TYPE_CHECKING:
    import pandas as pd

LISTED_CLASSES = 20


@dataclass(frozen=True, repr=False)
class Dataset:
    index: Index
    truth: Truth
    images: Images  # empty for the user's own embeddings

    @property
    def notes(self) -> list[str]:
        pooled = "With a frozen backbone, heads are cross-fitted over all of those images instead."
        if self.index.graded_on_val:
            pooled = (
                "With a frozen backbone, heads are cross-fitted on train, and all of val grades."
            )
        return [*self.index.notes, *self.index.made, *[pooled] * (self.index.folds is not None)]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each image in use: its absolute path, label, split, and any true values."""
        import pandas as pd

        from cdro.data.tables import TEXT

        index, images = self.index, self.images
        on_disk = isinstance(images, ImageFiles) and [os.path.abspath(str(f)) for f in images.files]  # noqa: PTH100
        coded = {"label": (index.classes, index.labels), "split": (SPLITS, index.splits)}
        coded |= {name: (a.values, a.codes) for name, a in self.truth.attributes.items()}
        columns = {n: np.array([*values, None])[codes] for n, (values, codes) in coded.items()}
        table = pd.DataFrame({"path": on_disk or index.paths, **columns}, dtype=object).astype(TEXT)
        return table[index.splits != LEFT_OUT].reset_index(drop=True)

    def __repr__(self) -> str:
        index, classes = self.index, self.index.classes
        by_split = (index.labels[index.rows(split)] for split in SPLITS)
        counts = np.array([np.bincount(labels, minlength=len(classes)) for labels in by_split])
        rows = [*zip(classes[:LISTED_CLASSES], counts.T, strict=False), ("all", counts.sum(axis=1))]
        cells = [["class", *SPLITS], *([name, *(f"{n:,}" for n in row)] for name, row in rows)]
        known = [
            f"True values of {name} ({some(a.values)}): {counted((a.codes != UNKNOWN).sum(), 'image')}."
            for name, a in self.truth.attributes.items()
        ]
        title = f"{counted(counts.sum(), 'image')} in {counted(len(classes), 'class', 'classes')}."
        return "\n".join([title, "", aligned(cells), "", *known, *self.notes]).strip()
