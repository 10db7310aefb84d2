"""The user's own data: a table, `class/` folders, or `split/class/` folders."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdro.data import table
from cdro.data.listing import find_images
from cdro.data.sheets import read_sheet
from cdro.data.source import SPLIT_WORDS, Source
from cdro.data.splits import complete_splits
from cdro.errors import CdroError, some
from cdro.settings.schema import DataSettings

LAYOUTS = (
    "Give a table with the columns path and label, or folders: class/image or split/class/image."
)


def read(settings: DataSettings) -> Source:
    source = survey(settings.root, settings.images)
    home = table.common_folder(source)
    watched = [
        form for p in (settings.root, settings.images) for form in (p.resolve(), p.absolute())
    ]
    if not any(form.is_relative_to(p) for form in (home, home.resolve()) for p in watched):
        raise CdroError(
            f"{settings.root} points to images in {home}, where DVC would not notice changes.\n"
            "Set data.images to that folder."
        )
    splits, notes = complete_splits(source.table, settings.seed)
    return replace(source, table=source.table.assign(split=splits), notes=source.notes + notes)


def survey(root: Path, images: Path | None) -> Source:
    """What `root` lists, where `split` may still be missing. Images are opened only to list faults."""
    sheets, notes = (
        ({root: read_sheet(root, table.COLUMNS)}, []) if root.is_file() else table.tables_in(root)
    )
    if len(sheets) > 1:
        raise CdroError(
            f"{root} has several tables of images: {some(list(sheets))}.\nName one of them."
        )
    if sheets:
        ((path, sheet),) = sheets.items()
        source = table.read(path, sheet, images)
        if root.is_dir():
            counts = f"{len(source.table):,} images. The folder has {len(find_images(root)):,}"
            source.notes.append(f"The data is that of {path.name}, which lists {counts}.")
    else:
        source = replace(_folders(root), notes=notes)
    spellings = source.table["label"].drop_duplicates()
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        raise CdroError(
            f"{root}: the classes {some(sorted(alike, key=str.casefold))} differ only in letter case.\n"
            "Spell one class the same way throughout, or give different classes different names."
        )
    return source


def _folders(root: Path) -> Source:
    places = [path.parts[len(root.parts) :] for path in find_images(root)]
    if not places:
        raise CdroError(f"{root} has no images, and no table of them.\n{LAYOUTS}")
    split_of = {top: _split_named(top) for top in {place[0] for place in places}}
    # Among folders that hold images directly, `train` may well be a class.
    deep = {place[0] for place in places if len(place) > 2}
    inner = {(split_of[p[0]], p[1]) for p in places if len(p) > 2 and split_of[p[0]]}
    several = len({name for _, name in inner}) < len(inner)  # two splits have the same class
    by_split = several or any(top.lower() in SPLIT_WORDS for top in deep) or all(split_of.values())
    misplaced = [
        "/".join(place)
        for place in places
        if len(place) < 2 + by_split or (by_split and not split_of.get(place[0]))
    ]
    if misplaced:
        expected = "train/, val/ or test/, and then a class's" if by_split else "a class's"
        raise CdroError(f"{root}: {some(misplaced, 3)} should lie in {expected} folder.\n{LAYOUTS}")
    rows = [
        ("/".join(place), place[by_split], split_of[place[0]] if by_split else None)
        for place in places
    ]
    found = pd.DataFrame(rows, columns=["path", "label", "split"], dtype="str")
    if found["label"].nunique() < 2:
        raise CdroError(f"{root} has one class only, {found['label'][0]}.\n{LAYOUTS}")
    return Source(found, root)


def _split_named(folder: str) -> str | None:
    """The split that a name such as `Train` or `training_set` stands for."""
    words = re.findall("[a-z]+", folder.lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
