"""Tables as people save them, in any common format, as rows and columns of text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cdro.core.errors import CdroError, first_line, some

DELIMITED = {".csv": ",;\t|", ".tsv": "\t,;|", ".txt": ",;\t| "}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TYPED = (".jsonl", ".ndjson", ".json", ".parquet")
SUFFIXES = (*DELIMITED, *WORKBOOKS, *TYPED)
HEAD = 200  # rows that a table's layout is judged by
NESTED = "\0"  # starts the text of a cell that holds a list or a dict
ESCAPED = re.compile(r"'(?='*[=+\-@])")  # as storage/csv_output.py keeps text from being a formula
TEXT: Any = pd.StringDtype("python", float("nan"))  # Arrow's strings cannot hold every file's name
Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Grid:
    """One way to see a file's rows: a sheet, or the text cut at one separator."""

    name: str
    head: list[Row]
    rest: Iterator[Row]
    sheet: str = ""
    headed: bool = False  # whether the format says that its first row is the header


@dataclass(frozen=True)
class Table:
    name: str
    lines: list[int]
    columns: dict[str, list[str]]  # stripped cells, by header in lower case
    spelt: dict[str, str]  # each header as it was written

    @classmethod
    def of(cls, grid: Grid, header: int | None, only: Collection[str] = ()) -> Self:
        """The rows below `grid.head[header]`. With None, all of them, in numbered columns."""
        rows = [*grid.head[0 if header is None else header + 1 :], *grid.rest]
        if not rows:
            raise CdroError(f"{grid.name} has a header and no rows.", "Add a row for each image.")
        numbered = [f"column {n + 1}" for n in range(max(len(cells) for _, cells in rows))]
        written = numbered if header is None else [*map(_clean, grid.head[header][1])]
        names, width = [*map(header_key, written)], len(written)
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise CdroError(f"{grid.name} has several columns named {some(twice)}.", "Keep one.")
        if long := [line for line, cells in rows if "".join(cells[width:]).strip()]:
            cause = f"{grid.name}: more cells than the header has, on line {some(long)}."
            raise CdroError(cause, "Put quotation marks around a cell that holds the separator.")
        columns = {
            name: [_clean(cells[place]) if place < len(cells) else "" for _, cells in rows]
            for place, name in enumerate(names)
            if (name in only if only else name or place == 0)
        }
        spelt = dict(zip(names, written, strict=True))
        return cls(grid.name, [line for line, _ in rows], columns, spelt)

    def lines_with(self, column: str, cells: Collection[str]) -> str:
        pairs = zip(self.lines, self.columns[column], strict=True)
        return some([line for line, cell in pairs if cell in cells])

    def translated(self, column: str, meanings: Mapping[str, str]) -> list[str]:
        """A column whose cells must each be one of `meanings`, in any letter case."""
        found = {c: meanings.get(c.lower().removesuffix(".0")) for c in set(self.columns[column])}
        if wrong := sorted(cell for cell, meaning in found.items() if meaning is None):
            cause = f"{column} has {wrong[0]!r} on line {self.lines_with(column, wrong[:1])}."
            raise CdroError(f"{self.name}: {cause}", f"It can hold: {', '.join(meanings)}.")
        return [str(found[cell]) for cell in self.columns[column]]


def header_key(header: str) -> str:
    return " ".join(_clean(header).lower().split())


def read_table(path: Path, *required: str) -> Table:
    """The `required` columns of a table whose headers are known."""
    for grid in grids_of(path):
        for number, (_, cells) in enumerate(grid.head):
            if set(required) <= {*map(header_key, cells)}:
                return Table.of(grid, number, required)
    raise CdroError(f"{path} has no header row with {some(required)}.", "Fetch it again.")


def grids_of(path: Path) -> list[Grid]:
    """A workbook's sheets, or a text file cut at each separator, the likeliest first."""
    suffix = path.suffix.lower()
    if suffix not in (*WORKBOOKS, *TYPED):
        text = read_text(path)
        grids = [
            _grid(str(path), _cut(path, text, mark)) for mark in DELIMITED.get(suffix, ",;\t|")
        ]
        lines = list(enumerate(text.splitlines(), 1))
        whole = _grid(str(path), ((n, [line]) for n, line in lines))
        spaced = grids[-1]
        if suffix == ".txt" and _regularity(spaced) < 0.9 * len(spaced.head):  # 17.jpg Boeing 737
            grids[-1] = _grid(str(path), ((n, line.split(None, 1)) for n, line in lines))
        return [*sorted((g for g in grids if _regularity(g)), key=_regularity, reverse=True), whole]
    try:
        if suffix in WORKBOOKS:
            options: Any = {"header": None, "dtype": object, "na_filter": False}
            sheets = pd.read_excel(path, None, engine="calamine", **options).items()
            return [
                _grid(f"{path}, sheet {name}", _rows_of(frame, 1), name) for name, frame in sheets
            ]
        if suffix == ".parquet":
            return [grid_of_frame(str(path), pd.read_parquet(path))]
        frame = pd.read_json(StringIO(read_text(path)), lines=suffix != ".json", dtype=False)
        return [grid_of_frame(str(path), frame)]
    except CdroError:
        raise
    except Exception as error:  # the formats' libraries share no narrower base
        cause = f"{path} cannot be read as a table. {first_line(error)}"
        raise CdroError(cause, "Save it as CSV, with a row for each image.") from error


def grid_of_frame(name: str, frame: pd.DataFrame) -> Grid:
    """Its lines are positions, from 0. An index that is not just numbers becomes a column."""
    if frame.index.name or frame.index.dtype.kind not in "iu":
        levels = [n for n, level in enumerate(frame.index.names) if level not in frame]
        frame = frame.reset_index(levels)
    rows = _rows_of(frame, 0)
    return Grid(name, [(0, [*map(str, frame.columns)]), *islice(rows, HEAD)], rows, headed=True)


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 are kept, since a file's name may have them."""
    text = path.read_text("utf-8-sig", "surrogateescape")
    start = text.lstrip()[:200].lower()
    if not start:
        raise CdroError(f"{path} is empty.", "If it was downloaded, fetch it again.")
    if "\0" in start:
        raise CdroError(f"{path} is not UTF-8 text.", "Save it as CSV UTF-8.")
    if start.startswith(("<!doctype", "<html", "<?xml")):
        cause = f"{path} is a web page, not a table: a download probably met a sign-in or a quota."
        raise CdroError(cause, "Fetch it again.")
    return text


def _grid(name: str, rows: Iterator[Row], sheet: object = "") -> Grid:
    filled = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(filled, HEAD))
    numbered = (
        row[0] == str(n) and len(row) == len(head[0][1]) + 1 for n, (_, row) in enumerate(head)
    )
    if sum(numbered) == len(head) - 1 > 2:  # R gives its rows' numbers no header
        head[0][1].insert(0, "")
    return Grid(name, head, filled, str(sheet))


def _regularity(grid: Grid) -> int:
    """How many rows have the commonest width, if that is over one cell."""
    widths = Counter(len(cells) for _, cells in grid.head if len(cells) > 1)
    return max(widths.values(), default=0)


def _cut(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader, done = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        cause = f"{path}, line {done + 1}: {error}."
        raise CdroError(cause, "Look for a quotation mark left open.") from error


def _rows_of(frame: pd.DataFrame, first: int) -> Iterator[Row]:
    return ((n, [*map(_text, row)]) for n, row in enumerate(frame.itertuples(False, None), first))


def _text(value: Any) -> str:
    if pd.api.types.is_list_like(value):
        single = len(value) == 1 and not isinstance(value, dict)
        return _text(next(iter(value))) if single else f"{NESTED}{value!s:.200}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if pd.isna(value) else str(value)


def _clean(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and ESCAPED.match(cell) else cell
