"""Which images are of one patient, lesion or video, and so must share a split."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cdro.core.arrays import Ints
from cdro.core.errors import choose
from cdro.data import columns
from cdro.data.tables import header_key
from cdro.data.values import clean_values

# In a path: patient_012, or what comes before the number of a video's frame.
IN_PATH = re.compile(
    rf"(?i)(?<![a-z]){columns.UNIT}[_ -]?(?:id)?[_ -]?\d+|^.+(?=frame[_ -]?\d+\.\w+$)"
)
MANY_FOLDERS = (
    10  # in every class, from which they are taken for sources and not kinds of the class
)


def units_of(
    others: columns.Columns, files: list[str], labels: list[str], chosen: str | None
) -> tuple[dict[str, Ints], columns.Columns]:
    """Each way in which images belong together, in words, with its ids; and the columns left over."""
    name, folders = header_key(chosen or ""), [file.rpartition("/")[0] for file in files]
    if name in others:  # which may well be an attribute too, such as a site
        return {f"their {name}": _ids(others[name])}, others
    if chosen:
        choose("data.together", name, [*others, "folder", "none"])
        return {"their folder": _ids(folders)} if name == "folder" else {}, others
    if names := columns.unit_columns(others):
        left = {name: cells for name, cells in others.items() if name not in names}
        return {f"their {name}": _ids(others[name]) for name in names}, left
    found = [match[0] if (match := IN_PATH.search(file)) else "" for file in files]
    if _fewest_in_a_class(found, labels) >= 3:  # fewer cannot fill three splits, or are the classes
        return {f"a name such as {max(found)}": _ids(found)}, others
    of_one_class = len(set(folders)) == len(set(zip(folders, labels, strict=True)))
    by_folder = of_one_class and _fewest_in_a_class(folders, labels) >= MANY_FOLDERS
    return {"their folder": _ids(folders)} if by_folder else {}, others


def _fewest_in_a_class(ids: list[str], labels: list[str]) -> int:
    counts = Counter(label for name, label in set(zip(ids, labels, strict=True)) if name)
    return min(counts.values(), default=0)


def _ids(cells: list[str]) -> Ints:
    """An image whose cell is empty has an id of its own."""
    values = clean_values(cells)
    codes = pd.factorize(np.array([values[cell] or None for cell in cells], object))[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def joined(count: int, *ids: Ints) -> Ints:
    """One id for the images that any chain of shared ids links."""
    rows = np.arange(count)
    found = (np.unique(own, return_index=True, return_inverse=True) for own in ids)
    links = np.concatenate([first[inverse] for first, inverse in (parts[1:] for parts in found)])
    graph = coo_array(
        (np.ones(len(links), bool), (np.resize(rows, len(links)), links)), (count, count)
    )
    return connected_components(graph, directed=False)[1]
