"""The user's table of images: paths, classes, and perhaps splits and true attribute values."""

import os
import posixpath
from pathlib import Path

import pandas as pd

from cdro import limits
from cdro.data.attributes import UNNAMED
from cdro.data.sheets import NoHeaderError, read_sheet, translate
from cdro.data.source import SPLIT_NAMES, SPLIT_WORDS, Source
from cdro.errors import CdroError, some

COLUMNS = {
    "path": (
        "path",
        "filename",
        "file_name",
        "filepath",
        "file",
        "image_path",
        "img_filename",
        "image",
    ),
    "label": ("label", "class", "y"),
}
NOT_KNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-")  # as an attribute's value


def tables_in(folder: Path) -> list[Path]:
    """The tables just inside `folder` that have columns for paths and classes."""

    def lists_images(path: Path) -> bool:
        try:
            return "probability" not in read_sheet(path, COLUMNS)  # as `cdro predict` writes
        except NoHeaderError:
            return False

    candidates = (p for p in folder.glob("[!.]*") if p.suffix.lower() in (".csv", ".tsv"))
    return sorted(filter(lists_images, candidates))


def read(path: Path, images: Path | None) -> Source:
    """Paths start from the table's folder, or else from `images`."""
    sheet = read_sheet(path, COLUMNS)
    limits.check_limit(len(sheet), limits.IMAGES, f"rows in {path}", "Train on a sample of them.")
    for name in COLUMNS:
        if lines := list(sheet.index[sheet[name] == ""]):
            raise CdroError(
                f"{path} has no {name} on line {some(lines)}.\nFill it in, or drop the row."
            )
    table = sheet[["label"]].assign(
        path=sheet["path"].str.replace("\\", "/").map(posixpath.normpath)
    )
    for name in sheet.columns.difference(list(COLUMNS)):
        cells = set(sheet[name].str.lower()) - {""}
        known = SPLIT_NAMES if name in ("set", "subset", "partition") else SPLIT_WORDS
        if "split" not in sheet and cells and cells <= set(known):
            sheet = sheet.rename(columns={name: "split"})
    splits = sheet.get("split", pd.Series("", sheet.index, "str"))
    table["split"] = translate(path, splits, SPLIT_NAMES | {"": ""}).replace("", None)
    for name in sheet.columns.difference(table.columns):
        values = sheet[name].str.casefold().replace(list(NOT_KNOWN), None)
        values = values.str.replace(
            r"^(-?\d+)\.0$", r"\1", regex=True
        )  # as pandas saves a gappy column
        if 2 <= values.nunique() <= limits.VALUES:  # other columns are ids and remarks
            table[name] = values

    table = table.drop_duplicates()
    labels = table.groupby("path")["label"].transform("nunique")
    if len(torn := table[labels > 1]):
        first = torn["path"].iloc[0]
        raise CdroError(
            f"{path}: {torn['path'].nunique():,} images have more than one class, such as {first} "
            f"on line {some(list(torn.index[torn['path'] == first]))}.\nKeep one row for each image."
        )
    return Source(table, _start(path, table, images), [UNNAMED] if UNNAMED in table else [])


def _start(path: Path, table: pd.DataFrame, images: Path | None) -> Path:
    """The folder that the paths start from. Images that are missing are listed all at once."""
    missing = {}
    for folder in filter(None, (path.parent, images)):
        missing[folder] = table["path"][[not (folder / p).is_file() for p in table["path"]]]
        if missing[folder].empty:
            return folder
    lost = min(missing.values(), key=len)
    lines = "".join(f"  line {line}: {name}\n" for line, name in lost.iloc[: limits.LISTED].items())
    raise CdroError(
        f"{lines}{path}: {len(lost):,} of {len(table):,} images are missing.\n"
        "Paths start from the table's folder, or else from data.images (--images in cdro init)."
    )


def common_folder(source: Source) -> Path:
    """The innermost folder that holds every image."""
    assert isinstance(source.images, Path)
    start = source.images.resolve()
    folders = {posixpath.dirname(path) for path in source.table["path"]}
    return Path(os.path.commonpath([os.path.normpath(start / folder) for folder in folders]))
