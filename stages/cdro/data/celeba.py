"""CelebA (Liu et al., ICCV 2015): blond or not, with the data set's Male column as the attribute."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError, some
from cdro.data.settings import DataSettings
from cdro.data.source import Source, locate
from cdro.data.split_names import NUMBERS
from cdro.data.tables import Table, read_table, read_text

IMAGES = 202_599
INSTRUCTIONS = """\
CelebA's licence does not let us download it for you. Get the aligned images and two lists from
https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html (or Kaggle's copy, whose lists are .csv files),
and set data.root to a folder that holds:
  img_align_celeba/000001.jpg ...
  list_attr_celeba.txt
  list_eval_partition.txt"""


def read(settings: DataSettings) -> Source:
    attributes_path = _find(settings.root, "list_attr_celeba.txt", "list_attr_celeba.csv")
    splits_path = _find(settings.root, "list_eval_partition.txt", "list_eval_partition.csv")
    folder = _find(settings.root, "img_align_celeba/*.jpg").parent
    given = _read(attributes_path, "blond_hair", "male")
    attributes = pd.DataFrame({"path": given.columns["path"]})
    attributes["label"] = given.translated("blond_hair", {"-1": "not blond", "1": "blond"})
    attributes["gender"] = given.translated("male", {"-1": "female", "1": "male"})
    given = _read(splits_path, "partition")
    splits = pd.DataFrame(
        {"path": given.columns["path"], "split": given.translated("partition", NUMBERS)}
    )

    table = pd.DataFrame({"path": sorted(path.name for path in folder.glob("[!.]*.jpg"))})
    for path, sheet in ((attributes_path, attributes), (splits_path, splits)):
        counts = sheet["path"].value_counts().reindex(table["path"], fill_value=0)
        if wrong := list(counts.index[counts != 1]):
            cause = f"{path} should have one row for each image, and does not for {some(wrong)}."
            raise CdroError(cause, "If it was cut short, fetch it again.")
        table = table.merge(sheet, on="path")
    subset = f"This is a subset of CelebA: {len(table):,} of its {IMAGES:,} images."
    return Source(table, folder, ["gender"], [subset] if len(table) < IMAGES else [])


def _find(root: Path, *patterns: str) -> Path:
    """Copies keep their files in the root, or up to two folders down (Anno/, celeba/Eval/)."""
    if found := locate(root, *patterns, depth=2):
        return found[0]
    raise CdroError(f"data.root: {root} has no {patterns[0]}.", f"{INSTRUCTIONS}")


def _read(path: Path, *columns: str) -> Table:
    """`path` and `columns` from either layout's list."""
    if path.suffix == ".csv":
        name = "filename" if "filename" in read_text(path)[:2000].lower() else "image_id"
        table = read_table(path, name, *columns)
        return replace(table, columns=table.columns | {"path": table.columns[name]})
    # The original lists are spaced unevenly. That of attributes starts with a count and a header
    # that leaves out the first column; that of splits has neither.
    header, rows = ["path", "partition"], {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = line.lower().split()
        if set(columns) <= set(cells):
            header = ["path", *cells]
        elif len(cells) == len(header) and set(columns) <= set(header):
            rows[number] = [cells[0], *(cells[header.index(name)] for name in columns)]
    found = {name: [row[n] for row in rows.values()] for n, name in enumerate(["path", *columns])}
    return Table(str(path), list(rows), found, {})
