"""The user's table of images: paths, classes, and perhaps splits and true attribute values."""

import os
import posixpath
import re
from pathlib import Path

import pandas as pd

from cdro import limits
from cdro.data.attributes import UNNAMED
from cdro.data.images import Decoder
from cdro.data.listing import find_images
from cdro.data.sheets import NoHeaderError, read_sheet, read_text, translate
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


def tables_in(folder: Path) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    """The sheets just inside `folder` that give images and classes, and notes on the others."""
    sheets, notes, headless = {}, [], {}
    for path in sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in (".csv", ".tsv")):
        try:
            sheet = read_sheet(path, COLUMNS)
        except NoHeaderError as error:
            headless[path] = error
            notes.append(f"{path.name} was passed over: it has no columns path and label.")
            continue
        if list(sheet) == ["path", "label", "probability"]:
            notes.append(f"{path.name} was passed over: it looks like the output of cdro predict.")
        else:
            sheets[path] = sheet
    if headless and not sheets:
        images = find_images(folder)
        for path, cause in headless.items():
            if _names_most(path, images):
                raise CdroError(
                    f"{cause}\nOr, if the folders' names are the classes, move it out of {folder}."
                )
    return sheets, notes


def _names_most(path: Path, images: list[Path]) -> bool:
    words = set(re.split(r"[,;\t|\n\"/\\]", read_text(path)))
    return 2 * sum(image.name in words for image in images) > len(images)


def read(path: Path, sheet: pd.DataFrame, images: Path | None) -> Source:
    """`sheet` is the file's. Paths start from its folder, or else from `images`."""
    limits.check_limit(len(sheet), limits.IMAGES, f"rows in {path}", "Train on a sample of them.")
    for name in COLUMNS:
        if lines := list(sheet.index[sheet[name] == ""]):
            raise CdroError(
                f"{path} has no {name} on line {some(lines)}.\nFill it in, or drop the row."
            )
    table = sheet[["label"]].assign(
        path=sheet["path"].str.replace("\\", "/").map(posixpath.normpath)
    )
    others = sheet.columns.difference(list(COLUMNS))
    column = _split_column(sheet[others])
    splits = sheet[column] if column else pd.Series("", sheet.index, "str")
    table["split"] = translate(path, splits, SPLIT_NAMES | {"": ""}).replace("", None)
    for name in (name for name in others if name != column):
        values = sheet[name].str.casefold().replace(list(NOT_KNOWN), None)
        # As pandas saves a column of whole numbers that has gaps.
        values = values.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        if 2 <= values.nunique() <= limits.VALUES:  # other columns are ids and remarks
            table[name] = values
    table = _without_repeats(path, table)
    return Source(table, _start(path, table, images), [UNNAMED] if UNNAMED in table else [])


def _split_column(sheet: pd.DataFrame) -> str | None:
    """Numbers count only under a telling header. A stray word beside splits is refused later."""
    candidates = {}
    for name in sheet.columns:
        cells = set(sheet[name].str.lower().str.removesuffix(".0")) - {""}
        telling = bool(re.fullmatch(r"(data.?)?(split|partition|(sub)?set)(.?id)?", name))
        named = {SPLIT_WORDS[cell] for cell in cells & set(SPLIT_WORDS)}
        clean = bool(cells) and cells <= set(SPLIT_NAMES if telling else SPLIT_WORDS)
        if name == "split" or clean or ("train" in named and (len(named) > 1 or telling)):
            candidates[name] = name == "split", clean, telling
    return max(candidates, key=candidates.__getitem__, default=None)


def _without_repeats(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """One row an image and split. Repeats fill its gaps, and a disputed value is unknown."""
    if table["path"].is_unique:
        return table
    by_image = table.groupby("path")
    if len(torn := table[by_image["label"].transform("nunique") > 1]):
        first = torn["path"].iloc[0]
        raise CdroError(
            f"{path}: {torn['path'].nunique():,} images have more than one class, such as {first} "
            f"on line {some(list(torn.index[torn['path'] == first]))}.\nKeep one row for each image."
        )
    merged = {
        name: by_image[name].transform("first").where(by_image[name].transform("nunique") == 1)
        for name in table.columns.difference(["path", "label", "split"])
    }
    merged["split"] = table["split"].fillna(by_image["split"].transform("first"))
    return table.assign(**merged).drop_duplicates()


def _start(path: Path, table: pd.DataFrame, images: Path | None) -> Path:
    """The folder that the paths start from. Missing images are listed with any damaged ones."""
    missing = {}
    for folder in filter(None, (path.parent, images)):
        missing[folder] = table["path"][[not (folder / p).is_file() for p in table["path"]]]
        if missing[folder].empty:
            return folder
    folder, lost = min(missing.items(), key=lambda item: len(item[1]))
    faults = Decoder.trial(folder / name for name in table["path"].drop(lost.index)).faults
    faults |= {folder / name: "missing" for name in lost}
    listed = ((line, name, faults.get(folder / name)) for line, name in table["path"].items())
    lines = [f"  line {line}: {name}: {cause}\n" for line, name, cause in listed if cause]
    raise CdroError(
        "".join(lines[: limits.LISTED])
        + f"{path}: {len(lines):,} of {len(table):,} images cannot be used.\n"
        "Paths start from the table's folder, or else from data.images (--images in cdro init)."
    )


def common_folder(source: Source) -> Path:
    """The innermost folder that holds every image."""
    assert isinstance(source.images, Path)
    start = source.images.resolve()
    folders = {posixpath.dirname(path) for path in source.table["path"]}
    return Path(os.path.commonpath([os.path.normpath(start / folder) for folder in folders]))
