"""The user's table of images: paths, classes, and perhaps splits and true attribute values."""

import posixpath
import re
from pathlib import Path

import pandas as pd

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.csv_input import NoHeaderError, parse_csv, read_csv, read_text, translate
from cdro.data.images import Decoder, find_images
from cdro.data.index import UNNAMED
from cdro.data.source import SPLIT_NAMES, SPLIT_WORDS, Source

FILE_HEADERS = ("filename", "file_name", "filepath", "file", "image_path", "img_filename", "image")
COLUMNS = {"path": ("path", *FILE_HEADERS), "label": ("label", "class", "y")}
NOT_KNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-")  # as an attribute's value


def tables_in(folder: Path) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    """The sheets just inside `folder` that give images and classes, and notes on the others."""
    if folder.is_file():
        return {folder: read_csv(folder, COLUMNS)}, []
    sheets, notes, headless = {}, [], {}
    for path in sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in (".csv", ".tsv")):
        try:
            sheet = read_csv(path, COLUMNS)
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
                raise CdroError(str(cause), "Or, if the folders are the classes, move it out.")
    return sheets, notes


def _names_most(path: Path, images: list[Path]) -> bool:
    words = set(re.split(r"[,;\t|\n\"/\\]", read_text(path)))
    return 2 * sum(image.name in words for image in images) > len(images)


def from_frame(name: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame's cells as text, just as if it had been saved to `name` and read again."""
    return parse_csv(name, frame.to_csv(index=False), COLUMNS)


def read(path: Path, sheet: pd.DataFrame, images: Path | None) -> Source:
    """`sheet` is the file's. Paths start from its folder, or else from `images`."""
    table = interpret(path, sheet)
    return Source(table, _start(path, table, images), [UNNAMED] if UNNAMED in table else [])


def interpret(path: Path, sheet: pd.DataFrame) -> pd.DataFrame:
    """The paths, labels, splits and true values among the columns."""
    limits.check_limit(len(sheet), limits.IMAGES, f"rows in {path}", "Train on a sample of them.")
    for name in COLUMNS:
        if lines := list(sheet.index[sheet[name] == ""]):
            advice = "Fill it in, or drop the row."
            raise CdroError(f"{path} has no {name} on line {some(lines)}.", advice)
    paths = sheet["path"].str.replace("\\", "/").map(posixpath.normpath)
    table = sheet[["label"]].assign(path=paths)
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
    return _without_repeats(path, table)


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
        lines = some(list(torn.index[torn["path"] == first]))
        cause = f"{first} has more than one class, on line {lines}."
        raise CdroError(f"{path}: {cause}", "Keep one row for each image.")
    columns = {n: by_image[n] for n in table.columns.difference(["path", "label", "split"])}
    merged = {n: c.transform("first")[c.transform("nunique") == 1] for n, c in columns.items()}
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
    faults = Decoder().try_all(folder / name for name in table["path"].drop(lost.index)).faults
    faults |= {folder / name: "missing" for name in lost}
    listed = ((line, name, faults.get(folder / name)) for line, name in table["path"].items())
    lines = [f"  line {line}: {name}: {cause}\n" for line, name, cause in listed if cause]
    cause = f"{path}: {len(lines):,} of {len(table):,} images cannot be used."
    advice = "Paths start from the table's folder, or else from data.images (--images, images=)."
    raise CdroError("".join(lines[: limits.LISTED]) + cause, advice)
