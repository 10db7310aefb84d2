"""The user's own data: a table, `class/` folders, or `split/class/` folders."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdro.data import table
from cdro.data.images import find_images
from cdro.data.source import SPLIT_NAMES, Source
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
    """What `root` lists, where `split` may still be missing. No image is opened."""
    tables = [root] if root.is_file() else table.tables_in(root)
    if len(tables) > 1:
        raise CdroError(f"{root} has several tables of images: {some(tables)}.\nName one of them.")
    source = table.read(tables[0], images) if tables else _folders(root)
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
    # Classes are often numbered, so here a digit does not name a split.
    split_of = {top: SPLIT_NAMES.get(top.lower()) for top, *_ in places if not top.isdigit()}
    by_split = any(split_of.values())
    misplaced = [
        "/".join(place)
        for place in places
        if len(place) < 2 + by_split or (by_split and not split_of.get(place[0]))
    ]
    if misplaced:
        expected = "train/, val/ or test/, and then a class's" if by_split else "a class's"
        raise CdroError(f"{root}: {some(misplaced, 3)} should lie in {expected} folder.\n{LAYOUTS}")
    rows = [("/".join(place), place[by_split], split_of.get(place[0])) for place in places]
    found = pd.DataFrame(rows, columns=["path", "label", "split"], dtype="str")
    if found["label"].nunique() < 2:
        raise CdroError(f"{root} has one class only, {found['label'][0]}.\n{LAYOUTS}")
    return Source(found, root)
