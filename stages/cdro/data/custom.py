"""The user's own data: a table, `class/` folders, or `split/class/` folders."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError, some
from cdro.data import label_table
from cdro.data.images import find_images
from cdro.data.settings import DataSettings
from cdro.data.source import SPLIT_WORDS, Source
from cdro.data.splits import complete_splits

LAYOUTS = "Give a table with the columns path and label, or folders: [split/]class/image."


def read(settings: DataSettings, frame: pd.DataFrame | None = None) -> Source:
    if frame is None:
        source = survey(settings.root, settings.images)
    else:
        name = Path("DataFrame")
        source = label_table.read(name, label_table.from_frame(name, frame), settings.images)
    splits, notes = complete_splits(source.table, settings.seed)
    return replace(source, table=source.table.assign(split=splits), notes=source.notes + notes)


def survey(root: Path, images: Path | None) -> Source:
    """What `root` lists, where `split` may still be missing. Images are opened only to list faults."""
    if not root.exists():
        raise CdroError(f"There is no file or folder {root}.")
    sheets, notes = label_table.tables_in(root)
    if len(sheets) > 1:
        advice = "Name one of them."
        raise CdroError(f"{root} has several tables of images: {some(list(sheets))}.", advice)
    if sheets:
        ((path, sheet),) = sheets.items()
        source = label_table.read(path, sheet, images)
        if root.is_dir():
            counts = f"{len(source.table):,} images. The folder has {len(find_images(root)):,}"
            source.notes.append(f"The data is that of {path.name}, which lists {counts}.")
    else:
        source = replace(_folders(root), notes=notes)
    spellings = source.table["label"].drop_duplicates()
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        cause = f"the classes {some(sorted(alike, key=str.casefold))} differ only in letter case."
        raise CdroError(f"{root}: {cause}", "Spell each class one way, unlike any other.")
    return source


def _folders(root: Path) -> Source:
    places = [path.parts[len(root.parts) :] for path in find_images(root)]
    if not places:
        raise CdroError(f"{root} has no images, and no table of them.", f"{LAYOUTS}")
    split_of = {top: _split_named(top) for top in {place[0] for place in places}}
    # Among folders that hold images directly, `train` may well be a class.
    deep = {place[0] for place in places if len(place) > 2}
    inner = {(split_of[p[0]], p[1]) for p in places if len(p) > 2 and split_of[p[0]]}
    several = len({name for _, name in inner}) < len(inner)  # two splits have the same class
    by_split = several or any(top.lower() in SPLIT_WORDS for top in deep) or all(split_of.values())
    stray = (p for p in places if len(p) < 2 + by_split or (by_split and not split_of.get(p[0])))
    misplaced = ["/".join(place) for place in stray]
    if misplaced:
        expected = "train/, val/ or test/, and then a class's" if by_split else "a class's"
        raise CdroError(f"{root}: {some(misplaced, 3)} should lie in {expected} folder.\n{LAYOUTS}")
    rows = [("/".join(p), p[by_split], split_of[p[0]] if by_split else None) for p in places]
    found = pd.DataFrame(rows, columns=["path", "label", "split"], dtype="str")
    if found["label"].nunique() < 2:
        raise CdroError(f"{root} has one class only, {found['label'][0]}.", f"{LAYOUTS}")
    return Source(found, root)


def _split_named(folder: str) -> str | None:
    """The split that a name such as `Train` or `training_set` stands for."""
    words = re.findall("[a-z]+", folder.lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
