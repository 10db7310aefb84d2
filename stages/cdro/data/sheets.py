"""Reading a table as people save it: any common separator, a title on top, empty rows."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path

import pandas as pd

from cdro.errors import CdroError, some

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows


class NoHeaderError(CdroError):
    """The file is some other table than the one that was looked for."""


def read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CdroError(f"{path} is not UTF-8 text ({error}).\nSave it as CSV UTF-8.") from error
    start = text.lstrip()[:200].lower()
    if not start:
        raise CdroError(f"{path} is empty.\nIf it was downloaded, fetch it again.")
    if start.startswith(("<!doctype", "<html", "<?xml")):
        raise CdroError(
            f"{path} is a web page, not a table: a download probably met a sign-in or a quota.\n"
            "Fetch it again."
        )
    return text


def read_sheet(
    path: Path, required: Mapping[str, Collection[str]], only: bool = False
) -> pd.DataFrame:
    """The table's cells as stripped text, indexed by line number, under lower-case column names.

    `required` gives the columns that it must have, each with the headers that it may go by, best
    first. With `only`, other columns are dropped.
    """
    text = read_text(path)
    for separator in SEPARATORS:
        rows = _rows(path, text, separator)
        for _, cells in islice(rows, HEADER_WITHIN):
            header = [" ".join(cell.lower().split()) for cell in cells]
            found = {
                next((alias for alias in aliases if alias in header), None): name
                for name, aliases in required.items()
            }
            if None not in found:
                names = [found.get(name, name) for name in header]
                body = list(rows)
                if any("\n" in cell for _, row in body for cell in row):
                    list(_rows(path, text, separator, strict=True))  # or it swallows the rest
                return _table(path, names, body, required if only else names)
    raise NoHeaderError(
        f"{path} has no header row with the columns {' and '.join(required)}. "
        f"It starts with: {text.lstrip().splitlines()[0][:100]}\n"
        "Name the columns in a row of their own, separated by commas, semicolons or tabs."
    )


def _rows(
    path: Path, text: str, separator: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    done = 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
            done = reader.line_num
    except csv.Error as error:
        raise CdroError(
            f"{path}, line {done + 1}: {error}.\nLook for a quotation mark left open."
        ) from error


def _table(
    path: Path, names: list[str], rows: list[tuple[int, list[str]]], keep: Collection[str]
) -> pd.DataFrame:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise CdroError(f"{path} has more than one column named {some(twice)}.\nKeep one of each.")
    columns = {name: position for position, name in enumerate(names) if name and name in keep}
    table, long = {}, []
    for line, cells in rows:
        if "".join(cells[len(names) :]).strip():
            long.append(line)
        cells += [""] * (len(names) - len(cells))
        table[line] = [cells[position].strip() for position in columns.values()]
    if long:
        raise CdroError(
            f"{path}: more cells than the header has, on line {some(long)}.\n"
            "Put quotation marks around a cell that holds the separator."
        )
    if not table:
        raise CdroError(f"{path} has a header and no rows.\nAdd a row for each image.")
    return pd.DataFrame(list(table.values()), list(table), list(columns), dtype=str)


def translate(
    path: Path, column: "pd.Series[str]", meanings: Mapping[str, str]
) -> "pd.Series[str]":
    """A column whose cells must each be one of `meanings`, in any letter case."""
    result = column.str.lower().str.removesuffix(".0").map(meanings)
    if len(wrong := column[result.isna()]):
        raise CdroError(
            f"{path}: the column {column.name} has {wrong.iloc[0]!r} "
            f"on line {some(list(wrong.index))}.\n"
            f"It can hold: {', '.join(filter(None, meanings))}."
        )
    return result
