"""Which column of a table names the images, and which file each of its cells means."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.columns import LABELS, UNITS, is_number, spaced
from cdro.data.images import Decoder
from cdro.data.listing import IMAGES, Listing, suffix_of
from cdro.data.masks import MASK
from cdro.data.split_names import is_plain_split, parse
from cdro.data.tables import Grid, Table, header_key

NUMBERED = "(image|img|photo|picture|file) (number|num|no|nr|index)"
PATHS = re.compile(
    f"((image|img|photo|picture|file) ?)*(path|file|name|image|img|id|photo)s?|{NUMBERED}"
)
SAMPLE = 30  # rows in which the column is sought
WHERE = "Paths start from the table's folder, or else from --images (data.images)."


@dataclass(frozen=True)
class LabelTable:
    table: Table
    column: str  # the one that names the images
    file: str  # its own path in the listing, if it lies there
    title: str  # the name of its sheet, file or folder, if that is a split's


def tables_of(
    grids: list[Grid], listing: Listing, by_path: bool, file: str = ""
) -> list[LabelTable]:
    """The sheets that name images, or the one cut of a text file that does."""
    found: list[LabelTable] = []
    near = posixpath.dirname(file)
    find = partial(listing.exact, near=near) if by_path else lambda cell: tuple(listing.like(cell))
    for grid in grids:
        if (grid.sheet or not found) and (named := _with_images(grid, find)):
            titles = grid.sheet, Path(file).stem, *reversed(near.split("/"))
            title = next((title for title in titles if parse(title).split), "")
            found += _lists(*named, file) or [LabelTable(*named, file, title)]
    return found


def _lists(table: Table, column: str, file: str) -> list[LabelTable]:
    """A table for each column, if they list the images of each split side by side."""
    found = []
    for name in filter(is_plain_split, table.columns) if is_plain_split(column) else ():
        rows = [row for row in zip(table.lines, table.columns[name], strict=True) if row[1]]
        lines, cells = [line for line, _ in rows], [cell for _, cell in rows]
        found.append(
            LabelTable(Table(table.name, lines, {name: cells}, table.spelt), name, file, name)
        )
    return found if len(found) > 1 else []


def _with_images(grid: Grid, find: Callable[[str], object]) -> tuple[Table, str] | None:
    """The table, and the column in which most cells name an image of their own."""
    width, start = max((len(cells) for _, cells in grid.head), default=0), int(grid.headed)
    rows = [[*map(str.strip, cells), *[""] * (width - len(cells))] for _, cells in grid.head]
    sample = rows[start :: len(rows) // SAMPLE + 1]
    counts = [len({*filter(None, (find(row[place]) for row in sample))}) for place in range(width)]
    places = [place for place, count in enumerate(counts) if 2 * count > max(counts)]
    if not places:
        return None
    first = next(n for n in range(start, len(rows)) if any(find(rows[n][p]) for p in places))
    header = 0 if grid.headed else _header(rows[:first], min(sum(map(bool, rows[first])), 2))
    headers = [f"column {place + 1}" for place in range(width)] if header is None else rows[header]

    # Numbers match files that are named by numbers by chance, so there the header must vouch.
    ranks = {}
    for place in places:
        words = not all(is_number(row[place]) for row in rows[first:])
        name = spaced(headers[place])
        known = bool(PATHS.fullmatch(name)) or name == "column 1"
        own_id = name.endswith(" id") and not (LABELS.fullmatch(name) or UNITS.fullmatch(name))
        if words or known or (own_id and counts[place] >= len(sample) - 2):
            picture = not MASK.search(name)
            ranks[place] = picture, words, known and name != "id", known, name == "path"
    if not ranks:
        return None
    best = [place for place in ranks if ranks[place] == max(ranks.values())]
    differ = any(find(rows[first][place]) != find(rows[first][best[0]]) for place in best)
    if (
        differ
        and header is not None
        and not grid.name.endswith(".json")
        and not is_plain_split(headers[best[0]])
    ):
        cause = f"{grid.name}: any of {some([headers[place] for place in best])} may be the images."
        raise CdroError(cause, "Give the column that you mean the header path.")
    table, column = Table.of(grid, header), header_key(headers[best[0]])
    return (table, column) if column in table.columns else None


def _header(above: list[list[str]], least: int) -> int | None:
    """Among the rows above the first image: one with a known header, or else the fullest."""
    ranks = {}
    for number, row in enumerate(above):
        missing = any(suffix_of(cell) in IMAGES for cell in row)  # it names an image that is gone
        if len(cells := [spaced(cell) for cell in row if cell]) >= least and not missing:
            ranks[number] = (
                any(PATHS.fullmatch(c) or LABELS.fullmatch(c) for c in cells),
                len(cells),
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def without_images(grids: list[Grid], listing: Listing) -> CdroError:
    if len(grids[0].head) < 2:
        return CdroError(f"{grids[0].name} has no rows below a header.", "Add one for each image.")
    start = " / ".join(", ".join(cells)[:80] for grid in grids[:1] for _, cells in grid.head[:2])
    cause = f"No column of {grids[0].name} names images in {listing.folder.resolve()}."
    return CdroError(f"{cause} It starts with: {start}", WHERE)


def files_named(
    found: LabelTable, listing: Listing, splits: list[str]
) -> tuple[list[str], dict[int, str]]:
    """Each row's image, and why some rows have none."""
    table, near, files, faults = found.table, posixpath.dirname(found.file), [], {}
    for name, cells in table.columns.items():
        long = (cell for cell in set(cells) if "\n" in cell)
        if broken := [cell for cell in long if _has_rows(cell, listing, near)]:
            cause = f"line {table.lines_with(name, broken)}: a cell runs over the rows below."
            raise CdroError(f"{table.name}, {cause}", "Look for a quotation mark left open.")
    names = table.columns[found.column]
    exact = [listing.exact(cell, near) for cell in names]
    # A folder that is not here is overlooked only if the whole table was written for other folders.
    moved = not any(exact) and len({_name(cell) for cell in names}) == len(set(names))
    for row, cell in enumerate(names):
        options = [path] if (path := exact[row]) else listing.like(cell, moved)
        if len(options) > 1:
            hints = {cells[row].casefold() for cells in table.columns.values()}
            options = _narrowed(options, near, splits[row], hints)
        if len(options) != 1:
            none = "missing" if cell else "no image is named"
            faults[row] = f"may be any of {some(options, 3)}" if options else none
        files.append(f"\0{table.name} {row}" if row in faults else options[0])
    return files, faults


def _name(cell: str) -> str:
    return cell.replace("\\", "/").rpartition("/")[2]


def _has_rows(cell: str, listing: Listing, near: str) -> bool:
    parts = (part.strip() for part in re.split(r"[,;\t|\n]", cell)[1:50])
    return any(listing.exact(part, near) or listing.like(part) for part in parts)


def _narrowed(options: list[str], near: str, split: str, hints: set[str]) -> list[str]:
    """Among namesakes: those by the table, then in the row's split, then in a folder that it names."""
    options = [path for path in options if path.startswith(f"{near}/")] or options
    folders = {path: path.split("/")[:-1] for path in options}
    options = [
        p for p in options if split and split in {parse(n).split for n in folders[p]}
    ] or options
    return [p for p in options if hints & {name.casefold() for name in folders[p]}] or options


def unusable(
    found: LabelTable, listing: Listing, files: list[str], faults: dict[int, str]
) -> CdroError:
    """Missing images are listed together with any damaged ones."""
    paths = {row: listing.folder / file for row, file in enumerate(files) if row not in faults}
    damaged, table = Decoder().try_all(paths.values()).faults, found.table
    faults = faults | {row: damaged[path] for row, path in paths.items() if path in damaged}
    cells, listed = table.columns[found.column], sorted(faults)[: limits.LISTED]
    lines = "".join(f"  line {table.lines[row]}: {cells[row]}: {faults[row]}\n" for row in listed)
    cause = f"{table.name}: {len(faults):,} of {len(files):,} images cannot be used."
    return CdroError(lines + cause, WHERE)
