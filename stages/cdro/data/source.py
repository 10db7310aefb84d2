"""What every reader returns, and finding a data set's files."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cdro.core.arrays import Ints, Pixels


@dataclass(frozen=True)
class Source:
    """A data set as its reader found it.

    `table` has one row an image, and text in every cell: `path`, `label`, `split` (train, val or
    test), and a column for each attribute with true values. A cell is empty where it is not known.
    """

    table: pd.DataFrame
    images: Pixels | Path  # the pixels themselves, or the folder that `path` is relative to
    shortcuts: list[str] = field(default_factory=list)  # columns that define the set's own groups
    notes: list[str] = field(default_factory=list)
    units: dict[str, Ints] = field(
        default_factory=dict
    )  # ids that images share, by what they are of


def locate(root: Path, *names: str, depth: int = 1) -> list[Path]:
    """The files of these names in `root`, or else at the first level that has any, to `depth`."""
    levels = ("*/" * level for level in range(depth + 1))
    found = ([p for n in names for p in sorted(root.glob(up + n)) if p.is_file()] for up in levels)
    return next(filter(None, found), [])
