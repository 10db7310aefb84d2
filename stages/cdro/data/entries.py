"""What the user's tables say of each image, merged into one entry an image."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cdro.core.errors import CdroError, some
from cdro.core.text import counted
from cdro.data import columns
from cdro.data.image_column import LabelTable, files_named, unusable
from cdro.data.listing import Listing
from cdro.data.settings import DataSettings
from cdro.data.split_columns import split_columns
from cdro.data.split_names import ORDER, splits_named
from cdro.data.tables import Table, header_key
from cdro.data.values import NO_LABEL, NOT_KNOWN

# Beside the user's own headers: the class, the split that a column gives, and that of a table's name.
LABEL, SPLIT, TITLE = "\0label", "\0split", "\0title"


@dataclass
class Entries:
    files: list[str] = field(default_factory=list)  # in the tables' order
    lost: dict[str, Callable[[], CdroError]] = field(
        default_factory=dict
    )  # rows that name no image
    overruled: int = 0  # rows whose image another row puts in test
    # Each of these is by column:
    cells: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # and file
    disputed: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    sources: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # in words

    @property
    def others(self) -> list[str]:
        return [name for name in self.cells if name not in (LABEL, SPLIT, TITLE)]

    def column(self, name: str, files: Sequence[str]) -> list[str]:
        cells, disputed = self.cells.get(name, {}), self.disputed.get(name, ())
        return ["" if file in disputed else cells.get(file, "") for file in files]

    def add(self, name: str, files: Sequence[str], cells: Sequence[str]) -> None:
        """Repeats fill gaps. Of two splits the later holds, and any other clash is a dispute."""
        known, blank = self.cells[name], NO_LABEL if name == LABEL else NOT_KNOWN
        for file, cell in zip(files, cells, strict=True):
            if cell and (old := known.setdefault(file, cell)) != cell:
                if name in (SPLIT, TITLE):
                    known[file] = max(old, cell, key=ORDER.index)
                    self.overruled += known[file] == "test"
                elif old.casefold() in blank:
                    known[file] = cell
                elif cell.casefold() not in (old.casefold(), *blank):
                    self.disputed[name].add(file)

    def refuse_lost(self, needed: list[str]) -> None:
        """A row whose image is missing matters if it has one of the `needed` columns."""
        for key, error in self.lost.items():
            if any(key in self.cells[name] for name in needed):
                raise error()


def entries_of(tables: list[LabelTable], listing: Listing, settings: DataSettings) -> Entries:
    entries, titles = Entries(), splits_named((found.title for found in tables), settings.splits)
    for found in tables:
        table, name = found.table, found.file or Path(found.table.name).name
        rest = [column for column in table.columns if column not in (found.column, "")]
        label_by, labels = _labels(table, rest, settings.label)
        rest = [column for column in rest if column not in label_by]
        split_by, splits = split_columns(table, rest, settings.splits)
        title = titles.get(found.title, "").replace("any", "")
        files, faults = files_named(found, listing, [split or title for split in splits])
        if title and label_by and len(tables) == 1:
            # A lone table of labels is the whole data set, whatever it is called, or else its test.
            title *= title != "train" and len(files) < len(listing.images) / 2
        entries.files += [file for row, file in enumerate(files) if row not in faults]
        entries.lost |= {
            files[row]: partial(unusable, found, listing, files, faults) for row in faults
        }
        entries.add(SPLIT, files, splits)
        entries.add(TITLE, files, [title] * len(files))
        entries.sources[SPLIT] += (
            [f"{some(split_by)} in {name}"] if split_by else [name] * bool(title)
        )
        if label_by:
            entries.add(LABEL, files, labels)
            entries.sources[LABEL].append(f"{some(label_by)} in {name}")
        for column in (column for column in rest if column not in split_by):
            entries.add(column, files, table.columns[column])
    entries.files = list(dict.fromkeys(entries.files))
    tests = [title for title, split in titles.items() if split == "test"]
    if len(tests) > 1 and 10 * entries.overruled > len(entries.files):
        cause = f"{some(tests)} belong to different divisions of the images."
        raise CdroError(cause, "Keep the lists of one division, and move the others away.")
    torn, sources = sorted(entries.disputed[LABEL]), entries.sources[LABEL]
    if torn and (len(sources) > 1 or 5 * len(torn) > len(entries.files)):
        count = counted(len(torn), "image has", "images have")
        cause = f"{count} more than one class, by {some(sources)}: {some(torn, 3)}."
        raise CdroError(cause, "Keep one row for each image, or name the one table that you mean.")
    return entries


def _labels(table: Table, names: list[str], chosen: str | None) -> tuple[list[str], list[str]]:
    """The columns that plainly give the classes, if any do, and each row's."""
    name = header_key(chosen) if chosen else columns.label_column(table, names)
    if name in names:
        return [name], table.columns[name]
    return (None if chosen else columns.one_hot(table, names)) or ([], [])
