"""Further tables about images that have been read: checked values, and a model's predictions."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from cdro.core.arrays import Ints
from cdro.core.errors import CdroError, some
from cdro.data.columns import spaced
from cdro.data.dataset import Dataset
from cdro.data.image_column import PATHS
from cdro.data.image_sets import ImageFiles
from cdro.data.index import UNKNOWN
from cdro.data.listing import plain, stem_of
from cdro.data.tables import Table, grid_of_frame, grids_of, header_key

Parts = tuple[str, ...]


def read_annotations(given: Path | pd.DataFrame, data: Dataset) -> tuple[Table, Ints]:
    """The table, and the image that each of its rows names, or UNKNOWN."""
    if isinstance(given, Path) and not given.is_file():
        raise CdroError(f"There is no file {given}.")
    grids = grids_of(given) if isinstance(given, Path) else [grid_of_frame("The DataFrame", given)]
    for grid in grids:
        for number, (_, cells) in enumerate(grid.head):
            names = [header_key(cell) for cell in cells if PATHS.fullmatch(spaced(cell))]
            if names and sum(map(bool, cells)) > 1:
                table = Table.of(grid, number)
                column = "path" if "path" in names else names[-1]
                return table, _rows(table, table.columns[column], data)
    raise CdroError(f"{grids[0].name} has no column called path.", "Add one that names each image.")


def _rows(table: Table, cells: list[str], data: Dataset) -> Ints:
    """A cell may be any end of an image's full path. Failing all, the images may have been moved."""
    own = data.index.paths
    on_disk = isinstance(data.images, ImageFiles) and data.images.files
    full = [os.path.abspath(str(file)) for file in on_disk] if on_disk else own  # noqa: PTH100
    exact = {path: row for paths in (full, own) for row, path in enumerate(paths)}
    if all(cell in exact for cell in cells):
        return np.array([exact[cell] for cell in cells])
    by_name, wanted = defaultdict(list), [*map(_parts, cells)]
    for row, path in enumerate(full):
        by_name[_parts(path)[-1]].append(row)
    for paths in (full, own):
        ends = {parts: row for row, parts in enumerate(map(_parts, paths))}
        found = [_meant(parts, by_name[parts[-1]], ends, paths) for parts in wanted]
        if any(found):
            break
    else:
        cause = (
            f"No row of {table.name} names one of the images: it has {cells[0]}, and they {own[0]}."
        )
        raise CdroError(cause, "Give paths from the images' folder, or full ones.")
    found = [
        [exact[cell]] if cell in exact else rows for cell, rows in zip(cells, found, strict=True)
    ]
    for line, cell, rows in zip(table.lines, cells, found, strict=True):
        if len(rows) > 1:
            cause = f"{table.name}, line {line}: {cell} may be {some([own[r] for r in rows], 3)}."
            raise CdroError(cause, "Give its folders too.")
    return np.array([rows[0] if rows else UNKNOWN for rows in found])


def _meant(
    cell: Parts, namesakes: list[int], ends: dict[Parts, int], paths: list[str]
) -> list[int]:
    """The image whose whole path ends the cell, or else those whose paths the cell ends."""
    whole = [ends[cell[start:]] for start in range(len(cell)) if cell[start:] in ends]
    return whole[:1] or [row for row in namesakes if _parts(paths[row])[-len(cell) :] == cell]


def _parts(path: str) -> Parts:
    *folders, name = plain(path).replace("\\", "/").split("/")
    return (*(folder for folder in folders if folder not in ("", ".", "..")), stem_of(name))


def by_image(table: Table, rows: Ints, codes: Ints, data: Dataset) -> Ints:
    """`codes`, which has an entry for each of the table's rows, as one for each image."""
    used = (rows != UNKNOWN) & (codes != UNKNOWN)
    found = np.full(len(data.index), UNKNOWN)
    found[rows[used]] = codes[used]
    if len(clashes := np.flatnonzero(used & (found[rows] != codes))):
        path = data.index.paths[rows[clashes[0]]]
        cause = (
            f"{table.name}: line {table.lines[clashes[0]]} and a later one disagree about {path}."
        )
        raise CdroError(cause, "Keep one.")
    return found
