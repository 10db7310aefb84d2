"""Reading a table as people save it: any common separator, a title on top, empty rows."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from io import StringIO
from itertools import islice
from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError, some

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
Headers = Mapping[str, Collection[str]]
Row = tuple[int, list[str]]  # its line, and its cells


class NoHeaderError(CdroError):
    """The file is some other table than the one that was looked for."""


def read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CdroError(f"{path} is not UTF-8 text ({error}).", "Save it as CSV UTF-8.") from error
    start = text.lstrip()[:200].lower()
    if not start:
        raise CdroError(f"{path} is empty.", "If it was downloaded, fetch it again.")
    if start.startswith(("<!doctype", "<html", "<?xml")):
        cause = f"{path} is a web page, not a table: a download probably met a sign-in or a quota."
        raise CdroError(cause, "Fetch it again.")
    return text


def read_csv(path: Path, required: Headers, only: bool = False) -> pd.DataFrame:
    """The table's cells as stripped text, indexed by line number, under lower-case column names.

    `required` gives the columns that it must have, each with the headers that it may go by, best
    first. With `only`, other columns are dropped.
    """
    return parse_csv(path, read_text(path), required, only)


def parse_csv(path: Path, text: str, required: Headers, only: bool = False) -> pd.DataFrame:
    for separator in SEPARATORS:
        rows = _rows(path, text, separator)
        for _, cells in islice(rows, HEADER_WITHIN):
            header = [" ".join(cell.lower().split()) for cell in cells]
            found = {next((a for a in own if a in header), None): n for n, own in required.items()}
            if None not in found:
                names = [found.get(name, name) for name in header]
                body = list(rows)
                if any("\n" in cell for _, row in body for cell in row):
                    list(_rows(path, text, separator, strict=True))  # finds a quote left open
                return _table(path, names, body, required if only else names)
    cause = f"{path} has no header row with the columns {' and '.join(required)}."
    advice = "Name the columns in a row of their own, separated by commas, semicolons or tabs."
    raise NoHeaderError(f"{cause} It starts with: {text.lstrip().splitlines()[0][:100]}", advice)


def _rows(path: Path, text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    done = 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
            done = reader.line_num
    except csv.Error as error:
        advice = "Look for a quotation mark left open."
        raise CdroError(f"{path}, line {done + 1}: {error}.", advice) from error


def _table(path: Path, names: list[str], rows: list[Row], keep: Collection[str]) -> pd.DataFrame:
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
        advice = "Put quotation marks around a cell that holds the separator."
        raise CdroError(f"{path}: more cells than the header has, on line {some(long)}.", advice)
    if not table:
        raise CdroError(f"{path} has a header and no rows.", "Add a row for each image.")
    return pd.DataFrame(list(table.values()), list(table), list(columns), dtype=str)


def translate(path: Path, column: "pd.Series[str]", meanings: dict[str, str]) -> "pd.Series[str]":
    """A column whose cells must each be one of `meanings`, in any letter case."""
    result = column.str.lower().str.removesuffix(".0").map(meanings)
    if len(wrong := column[result.isna()]):
        cause = f"the column {column.name} has {wrong.iloc[0]!r} on line {some(list(wrong.index))}."
        raise CdroError(f"{path}: {cause}", f"It can hold: {', '.join(filter(None, meanings))}.")
    return result
