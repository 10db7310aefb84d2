"""The user's own data: what its tables say of each image, and then what its folders say."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pandas as pd

from cdro.core import limits
from cdro.core.errors import CdroError, some, suggest
from cdro.core.text import counted
from cdro.data import columns
from cdro.data.entries import LABEL, SPLIT, TITLE, Entries, entries_of
from cdro.data.folders import LAYOUTS, Folder, classes_of, places_of
from cdro.data.index import UNNAMED
from cdro.data.label_files import TELLING, find_label_files
from cdro.data.settings import DataSettings
from cdro.data.source import Source
from cdro.data.split_names import ORDER, parse, splits_named
from cdro.data.units import units_of
from cdro.data.values import clean_labels, printable, true_values

BY_FOLDER = re.compile(r"(?i)folders?(\d?)")  # as data.label


def read(settings: DataSettings, frame: pd.DataFrame | None = None) -> Source:
    """The images that have a class, with any splits that the user gave. None is opened."""
    found = find_label_files(settings, frame)
    whole = frame is None and settings.root.is_dir()  # whether every file in the folder counts
    entries = entries_of(found.tables, found.listing, settings)
    files = list(dict.fromkeys(entries.files + (found.listing.images if whole else [])))
    limits.check_limit(len(files), limits.IMAGES, "images", "Train on a sample of them.")
    if not files and not entries.lost:
        raise CdroError(" ".join([f"{settings.root} has no images.", *found.notes(whole)]), LAYOUTS)
    folders = _folders_of(files, whole)

    column = _label_column(entries, folders, settings)
    entries.refuse_lost([column] if column else [SPLIT, TITLE])
    places = places_of(sizes := Counter(folders.values()), settings.splits, labelled=bool(column))
    splits = _splits(entries, files, [places[folders[file]].split for file in files])
    found.refuse_unread(bool(column or settings.label), any(splits), settings.splits)
    if column:
        labels = entries.column(column, files)
        if not all(labels):
            labels = _completed(labels, files, splits, entries, _classes(folders, settings))
    else:
        level = BY_FOLDER.fullmatch(settings.label or "")
        classes = classes_of(sizes, places, int(level[1] or 1) if level else None)
        classes = {folder: printable(name) for folder, name in classes.items()}
        labels = [classes.get(folders[file], "") for file in files]
    labels = clean_labels(labels, splits, settings.classes)

    by_folder = any(place.split for place in places.values())
    notes = [_sources(entries, column, any(splits), by_folder), *found.notes(whole)]
    notes += _left_out(files, labels, splits, entries)
    kept = [row for row in zip(files, labels, splits, strict=True) if row[1] and row[2] != "none"]
    if not kept:
        raise CdroError(" ".join(["No image has a class.", *notes]), LAYOUTS)
    files, labels, splits = (list(part) for part in zip(*kept, strict=True))
    others = {name: entries.column(name, files) for name in entries.others if name != column}
    units = units_of(others, files, labels, settings.together)
    notes += units.notes * ("test" not in splits)
    rest = {name: cells for name, cells in others.items() if name not in units.columns}
    table = {"path": files, "label": labels, "split": splits} | true_values(rest)
    # SubpopBench's table does not say what its true values are of.
    subpop = any({"filename", "y", UNNAMED} <= own.table.columns.keys() for own in found.tables)
    shortcuts = [UNNAMED] if subpop and UNNAMED in table else []
    return Source(
        pd.DataFrame(table, dtype=object), found.listing.folder, shortcuts, notes, units.ids
    )


def _folders_of(files: list[str], whole: bool) -> dict[str, Folder]:
    """Each file's folders. Those that hold all of a table's images say nothing of any."""
    parents = {file: file.rpartition("/")[0] for file in files}
    folders = {parent: tuple(filter(None, parent.split("/"))) for parent in set(parents.values())}
    levels = zip(*folders.values(), strict=False)
    common = 0 if whole else len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {file: folders[parent][common:] for file, parent in parents.items()}


def _label_column(
    entries: Entries, folders: dict[str, Folder], settings: DataSettings
) -> str | None:
    """The column of classes, or None for the folders' names."""
    if entries.sources[LABEL]:
        return LABEL
    if settings.label and not BY_FOLDER.fullmatch(settings.label):
        cause = f"data.label: no table of the images has a column {settings.label}."
        raise CdroError(cause, suggest(settings.label, [*entries.others, "folder"]))
    cells = {name: entries.column(name, entries.files) for name in entries.others}
    if settings.label or not (options := columns.possible_labels(cells)):
        return None
    classes = _classes(folders, settings)
    by_folder = [classes.get(file, "") for file in entries.files]
    if any(by_folder) and any(columns.same_partition(by_folder, cells[name]) for name in options):
        return None
    if len(options) > 1 or any(by_folder):
        cause = f"No column is called label. The class may be: {some(options, 20)}."
        raise CdroError(cause, columns.ask_for_label(options, folders=any(by_folder)))
    return options[0]


def _classes(folders: dict[str, Folder], settings: DataSettings) -> dict[str, str]:
    """Each file's class by its folders, if they can be read as classes."""
    try:
        sizes = Counter(folders.values())
        classes = classes_of(sizes, places_of(sizes, settings.splits, labelled=False), None)
    except CdroError:
        return {}
    return {file: printable(classes.get(folder, "")) for file, folder in folders.items()}


def _completed(
    labels: list[str],
    files: list[str],
    splits: list[str],
    entries: Entries,
    by_folder: dict[str, str],
) -> list[str]:
    """Where tables label held-out images alone, folders of the same classes label the others."""
    named = {*labels} - {""}
    labelled = {file for file, label in zip(files, labels, strict=True) if label}
    for name in entries.others:
        cells = entries.cells[name]
        if len(named) > 1 and {*cells.values()} == named and labelled.isdisjoint(cells):
            cause = f"One table has the classes in a column {name}, and another does not."
            raise CdroError(cause, "Give that column the same header in each.")
    held_out = all(s in ("val", "test") for s, label in zip(splits, labels, strict=True) if label)
    if not named or not named <= {*by_folder.values()}:
        return labels
    if held_out:
        entries.sources[LABEL].append("the names of folders")
        return [label or by_folder[file] for file, label in zip(files, labels, strict=True)]
    source = some(entries.sources[LABEL], 3)
    if 2 * len(labelled) < sum(map(bool, by_folder.values())) and not TELLING.search(
        source.split(" in ")[-1]
    ):
        cause = f"Class folders hold many images that {source} does not label."
        raise CdroError(
            cause, "Give --label folder for all, or the table's own path for its rows alone."
        )
    return labels


def _splits(entries: Entries, files: list[str], by_folder: list[str]) -> list[str]:
    """A column has the last word. Failing all else, every file's own name may give one."""
    given = zip(entries.column(SPLIT, files), entries.column(TITLE, files), by_folder, strict=True)
    splits = [column or max(title, folder, key=ORDER.index) for column, title, folder in given]
    if not any(splits) and all(parse(Path(file).stem).split for file in entries.files or files):
        names = [re.sub(r"\d+", "", Path(file).stem) for file in files]
        named = splits_named(set(names), {})
        if len(set(named.values())) > 1:
            return [named.get(name, "") for name in names]
    return splits


def _sources(entries: Entries, column: str | None, split: bool, by_folder: bool) -> str:
    folders = ["the names of folders"]
    classes = entries.sources[LABEL] or ([f"the column {column}"] if column else folders)
    splits = entries.sources[SPLIT] + folders * by_folder or ["the names of files"]
    return f"Classes are from {some(classes, 3)}." + f" Splits are from {some(splits, 3)}." * split


def _left_out(
    files: list[str], labels: list[str], splits: list[str], entries: Entries
) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for file, label, split in zip(files, labels, splits, strict=True):
        if split == "none":
            reasons.setdefault("data.splits says none", []).append(file)
        elif file in entries.disputed[LABEL]:
            reasons.setdefault("the same file is in two classes", []).append(file)
        elif not label:
            grading = f" to grade by in {split}" * (split in ("val", "test"))
            reasons.setdefault(f"there is no class{grading}", []).append(file)
    return [
        f"{counted(len(own), 'image was', 'images were')} left out, since {why}: {some(own, 3)}."
        for why, own in reasons.items()
    ]
