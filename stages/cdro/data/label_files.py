"""Finding the tables that speak of the images, and the label files that we cannot read."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError
from cdro.data import tables
from cdro.data.image_column import LabelTable, tables_of, without_images
from cdro.data.listing import UNREADABLE, Listing, suffix_of
from cdro.data.settings import DataSettings
from cdro.data.split_names import parse

TELLING = re.compile(r"(?i)label|annot|metadata|ground.?truth|split|partition|train|test|valid")
TEXT = (
    *tables.DELIMITED,
    ".json",
    ".jsonl",
    ".ndjson",
    ".xml",
    ".yaml",
    ".yml",
    ".lst",
    ".list",
    "",
)
BINARY = (*tables.WORKBOOKS, ".parquet", ".mat", ".npy", ".npz", ".pkl", ".feather", ".numbers")
SIDECARS = (".txt", ".xml", ".json")


@dataclass(frozen=True)
class LabelFiles:
    listing: Listing  # of the folder that paths start from
    tables: list[LabelTable] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # files that seem to label images, and why
    predictions: list[str] = field(default_factory=list)

    def refuse_unread(self, labelled: bool, split: bool) -> None:
        """Folders never stand in for labels that we could not read, nor chance for such splits."""
        for name, cause in self.unread.items():
            splits = parse(Path(name).stem).split or re.search(
                "(?i)split|partition", Path(name).stem
            )
            if not labelled or (splits and not split):
                kind, other = (
                    ("split", "move it away") if labelled else ("label", "give --label folder")
                )
                advice = f"Save it as a table of path and {kind}. To do without it, {other}."
                raise CdroError(f"{name} seems to {kind} the images. {cause}", advice)

    def notes(self, whole: bool) -> list[str]:
        notes = [f"{name} was passed over: it looks like predictions." for name in self.predictions]
        notes += [f"{name} was not read. {cause}" for name, cause in [*self.unread.items()][:5]]
        named = {*self.unread, *self.predictions, *(found.file for found in self.tables)}
        return notes + (self.listing.unread(named) if whole else [])


def find_label_files(settings: DataSettings, frame: pd.DataFrame | None) -> LabelFiles:
    root, others = settings.root, [Listing(settings.images)] if settings.images else []
    if frame is None and not root.exists():
        raise CdroError(f"There is no file or folder {root}.")
    if frame is None and root.is_dir():
        found = _in_folder(home := Listing(root), home)
        elsewhere = (_in_folder(home, other) for other in others if other.folder != root)
        return found if found.tables else next((f for f in elsewhere if f.tables), found)
    grids = (
        tables.grids_of(root) if frame is None else [tables.grid_of_frame("the DataFrame", frame)]
    )
    own = Listing(root.parent if frame is None else Path())
    # By whole paths before names alone, since those take a walk through the folder.
    tries = [(listing, True) for listing in (own, *others)] + [(n, False) for n in (*others, own)]
    for listing, by_path in tries:
        if named := tables_of(grids, listing, by_path):
            return LabelFiles(listing, named)
    raise without_images(grids, own)


def _in_folder(home: Listing, listing: Listing) -> LabelFiles:
    found = LabelFiles(listing)
    stems = {posixpath.splitext(path.rpartition("/")[2])[0] for path in listing.images}
    folders = len({path.rpartition("/")[0] for path in listing.images})
    others = [name for name in home.others if suffix_of(name) not in UNREADABLE] if stems else []
    sidecars = {name for name in others if Path(name).stem in stems and suffix_of(name) in SIDECARS}
    if 2 * len(sidecars) > len(stems):
        found.unread[min(sidecars)] = f"It is one of {len(sidecars):,} files about one image each."
    for name in (name for name in others if name not in sidecars):
        path, own, cause = home.folder / name, [], "It is not a table of a kind that cdro reads."
        if suffix_of(name) in tables.SUFFIXES:
            try:
                grids = tables.grids_of(path)
                cause = cause if suffix_of(name) == ".json" else "No column of it names the images."
            except CdroError as error:
                grids, cause = [], str(error).partition("\n")[0].replace(str(path), "It")
            own = tables_of(grids, listing, True, name) or tables_of(grids, listing, False, name)
        if own and _is_predictions(name, own[0].table):
            found.predictions.append(name)
        elif own and not (suffix_of(name) == ".json" and _is_nested(own[0].table)):
            found.tables.extend(own)
        elif own or _seems_to_label(path, stems, folders):
            found.unread[name] = cause
    return found


def _is_predictions(name: str, table: tables.Table) -> bool:
    ours = [*table.columns] == ["path", "label", "probability"] or "erm_prediction" in table.columns
    return ours or "submission" in name.lower()


def _is_nested(table: tables.Table) -> bool:
    return any(c.startswith(tables.NESTED) for cells in table.columns.values() for c in cells[:100])


def _seems_to_label(path: Path, stems: set[str], folders: int) -> bool:
    """Whether it mentions many of the images, or speaks of labels and is long enough to give them."""
    suffix, telling = path.suffix.lower(), bool(TELLING.search(path.stem))
    if suffix not in TEXT:
        return telling and suffix in BINARY
    with path.open("rb") as file:
        text = file.read(2**26).replace(b"\0", b"").decode(errors="surrogateescape")
    tokens = {*map(str.strip, re.split(r"[\"'/\\,;:<>=|\t\r\n]", text)), *text.split()}
    names = {posixpath.splitext(token)[0] for token in tokens}
    names |= {name.partition("-")[2] for name in names}  # Label Studio puts a hash before each name
    headed = suffix in (".csv", ".tsv") and re.search("(?i)label|class", text.partition("\n")[0])
    long = text.count("\n") > max(len(stems) / 5, folders + 1)
    return len(names & stems) > max(len(stems) / 10, 2) or (bool(telling or headed) and long)
