"""Finding the tables that speak of the images, and the label files that we cannot read."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError
from cdro.data import tables
from cdro.data.columns import unit_columns
from cdro.data.image_column import LabelTable, tables_of, without_images
from cdro.data.listing import UNREADABLE, Listing, suffix_of
from cdro.data.settings import DataSettings
from cdro.data.split_names import parse

TELLING = re.compile(
    r"(?i)label|annot|metadata|ground.?truth|split|partition|train(?!ed)|test|valid"
)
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
BINARY: tuple[str, ...] = (
    *tables.WORKBOOKS,
    ".parquet",
    ".mat",
    ".npy",
    ".npz",
    ".pkl",
    ".feather",
    ".numbers",
)
BINARY += (".pickle", ".h5", ".hdf5", ".rds", ".rdata", ".db", ".sqlite", ".arrow")
PREDICTIONS = re.compile(r"(?i)submission|(?<![a-z])pred(s|icted|ictions?)?(?![a-z])")
SIDECARS = (".txt", ".xml", ".json")


@dataclass(frozen=True)
class LabelFiles:
    listing: Listing  # of the folder that paths start from
    tables: list[LabelTable] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # files that seem to label images, and why
    dividing: list[str] = field(default_factory=list)  # those of them that seem to give splits
    unused: dict[str, str] = field(default_factory=dict)  # other tables, and why

    def refuse_unread(self, labelled: bool, split: bool, given: Mapping[str, str]) -> None:
        """Folders never stand in for labels that we could not read, nor chance for such splits."""
        for name, cause in self.unread.items():
            stem = Path(name).stem
            if name in self.dividing and not split and given.get(stem.casefold()) != "any":
                advice = f"To do without it, move it away, or set -S 'data.splits={{{stem}: any}}'."
                cause = f"{name} seems to split the images. {cause}"
                raise CdroError(cause, f"Save it as a table of path and split. {advice}")
            if not labelled:
                advice = (
                    "Save it as a table of path and label. To do without it, give --label folder."
                )
                raise CdroError(f"{name} seems to label the images. {cause}", advice)

    def notes(self, whole: bool) -> list[str]:
        notes = [f"{name} was passed over: {why}." for name, why in self.unused.items()]
        notes += [f"{name} was not read. {cause}" for name, cause in [*self.unread.items()][:5]]
        named = {*self.unread, *self.unused, *(found.file for found in self.tables)}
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
            return LabelFiles(listing, named, unused=_other_splits(root) if frame is None else {})
    raise without_images(grids, own)


def _other_splits(table: Path) -> dict[str, str]:
    beside = table.parent.glob(f"*{table.suffix}") if parse(table.stem).split else []
    names = sorted(path.name for path in beside if path != table and parse(path.stem).split)
    return dict.fromkeys(names, f"give the folder in place of {table.name} to use it too")


def _in_folder(home: Listing, listing: Listing) -> LabelFiles:
    found = LabelFiles(listing)
    stems = {posixpath.splitext(path.rpartition("/")[2])[0] for path in listing.images}
    folders = len({path.rpartition("/")[0] for path in listing.images})
    others = [name for name in home.others if suffix_of(name) not in UNREADABLE] if stems else []
    sidecars = {name for name in others if Path(name).stem in stems and suffix_of(name) in SIDECARS}
    if 2 * len(sidecars) > len(stems):
        found.unread[min(sidecars)] = f"It is one of {len(sidecars):,} files about one image each."
    rest = {}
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
            found.unused[name] = "it looks like predictions"
        elif own and not (suffix_of(name) == ".json" and _is_nested(own[0].table)):
            found.tables.extend(own)
        elif own or _seems_to_label(path, stems, folders):
            found.unread[name] = cause
            found.dividing.extend([name] * _names_split(name))
        elif suffix_of(name) in TEXT:
            rest[name] = cause
    keys = _keys(found) if rest else set()
    for name in (name for name in rest if _divides(home.folder / name, keys)):
        found.unread[name] = rest[name]
        found.dividing.append(name)
    return found


def _names_split(name: str) -> bool:
    return bool(parse(Path(name).stem).split or re.search("(?i)split|partition", Path(name).stem))


def _keys(found: LabelFiles) -> set[str]:
    """The names of folders, patients and videos, by which a file may speak of several images."""
    folders = {path.rpartition("/")[0] for path in found.listing.images}
    keys = {name for folder in folders for name in folder.split("/") if not parse(name).split}
    for table in (own.table.columns for own in found.tables):
        keys.update(*(table[name] for name in unit_columns(table)))
    return keys - {""}


def _divides(path: Path, keys: set[str]) -> bool:
    """Whether it speaks of splits, and most of its lines name one of `keys`."""
    lines = _start_of(path, 2**16).splitlines()
    splits = {parse(token).split for line in lines for token in _names_in(line)}
    naming = sum(bool(_names_in(line) & keys) for line in lines)
    return (_names_split(path.name) or {"train", "test"} <= splits) and 2 * naming > len(lines)


def _start_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return file.read(size).replace(b"\0", b"").decode(errors="surrogateescape")


def _names_in(text: str) -> set[str]:
    marks = r"[\"'/\\,;:<>=|\x00-\x1f\udc80-\udcff]|(?<=\.(?:png|jpg))"
    tokens = {*map(str.strip, re.split(marks, text)), *text.split()}
    return {posixpath.splitext(token)[0] for token in tokens}


def _is_predictions(name: str, table: tables.Table) -> bool:
    ours = [*table.columns] == ["path", "label", "probability"] or "erm_prediction" in table.columns
    return ours or bool(PREDICTIONS.search(Path(name).stem))


def _is_nested(table: tables.Table) -> bool:
    return any(c.startswith(tables.NESTED) for cells in table.columns.values() for c in cells[:100])


def _seems_to_label(path: Path, stems: set[str], folders: int) -> bool:
    """Whether it mentions many of the images, or speaks of labels and is long enough to give them."""
    suffix, telling = path.suffix.lower(), bool(TELLING.search(path.stem))
    if suffix in (".gz", ".bz2", ".xz", ".zip"):
        return suffix_of(path.stem) in tables.SUFFIXES and not path.with_suffix("").exists()
    if suffix not in (*TEXT, *BINARY) or (telling and suffix in BINARY):
        return suffix in BINARY
    text = _start_of(path, 2**26 if suffix in TEXT else 2**20)
    names = _names_in(text)
    names |= {name.partition("-")[2] for name in names}  # Label Studio puts a hash before each name
    headed = suffix in (".csv", ".tsv") and re.search("(?i)label|class", text.partition("\n")[0])
    long = text.count("\n") > max(len(stems) / 5, folders + 1)
    return len(names & stems) > max(len(stems) / 10, 2) or (bool(telling or headed) and long)
