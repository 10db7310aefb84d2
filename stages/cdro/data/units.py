"""Which images are of one patient, lesion or video, and so must share a split."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cdro.core.arrays import Ints
from cdro.core.errors import CdroError, choose
from cdro.data import columns
from cdro.data.split_names import parse
from cdro.data.tables import header_key
from cdro.data.values import clean_values

# In a path: patient_012; what comes before the number of a frame; the original of Roboflow's copies.
IN_PATH = re.compile(
    rf"(?i)^.+(?=frame[_ -]?\d+\.\w+$)|(?<![a-z])({columns.UNIT})[_ -]?(?:id)?[_ -]?\d+"
    r"|(?<![^/])[^/]+(?=\.rf\.)"
)
FEW = 3  # in every class. Fewer cannot fill three splits, or are the classes.
MANY = 10  # folders in every class, from which they are taken for sources and not kinds of it


@dataclass(frozen=True)
class Units:
    ids: dict[str, Ints]  # for each way in which images belong together, in words
    columns: list[str] = field(default_factory=list)  # that say nothing else
    notes: list[str] = field(default_factory=list)


def units_of(
    others: columns.Columns, files: list[str], labels: list[str], chosen: str | None
) -> Units:
    if chosen:
        return Units(_chosen(others, files, labels, chosen))
    if names := columns.unit_columns(others):
        return Units({f"their {name}": _ids(others[name]) for name in names}, names)
    kinds: dict[str, list[str]] = {}
    for row, file in enumerate(files):
        for match in IN_PATH.finditer(file):
            if (kind := (match[1] or "").lower()) not in kinds:
                kinds[kind] = [""] * len(files)
            kinds[kind][row] = kinds[kind][row] or match[0]
    for kind in sorted(kinds, key=lambda kind: not re.fullmatch(columns.PEOPLE, kind)):
        if _fewest_in_a_class(kinds[kind], labels) >= FEW:
            return Units({f"a name such as {max(kinds[kind])}": _ids(kinds[kind])})
    return _by_folder(_folders(files), labels)


def _chosen(
    others: columns.Columns, files: list[str], labels: list[str], chosen: str
) -> dict[str, Ints]:
    if (name := header_key(chosen)) in others:
        return {f"their {name}": _ids(others[name])}
    if "(" in chosen:
        try:
            pattern = re.compile(chosen)
        except re.error as error:
            raise CdroError(f"data.together is no regular expression: {error}.") from error
        found = [match.groups("") if (match := pattern.search(file)) else () for file in files]
        if not any(found):
            raise CdroError(f"data.together: {chosen} matches no path, such as {files[0]}.")
        return {f"the part {chosen} of their path": _ids([*map("/".join, found)])}
    choose("data.together", name, [*others, "folder", "none"])
    if name == "none":
        return {}
    folders = _folders(files)
    return {"their folder": _ids(_outermost(folders, labels) or folders)}


def _folders(files: list[str]) -> list[str]:
    return [file.rpartition("/")[0] for file in files]


def _by_folder(folders: list[str], labels: list[str]) -> Units:
    if len(set(folders)) < len(set(zip(folders, labels, strict=True))):
        return Units({})  # folders that mix the classes only bundle files
    if found := _outermost(folders, labels):
        return Units({"their folder": _ids(found)})
    unsplit = [re.sub("[^/]+", lambda name: parse(name[0]).rest, f) for f in sorted(set(folders))]
    hint = (
        "If a folder holds one patient or video, keep its images in one split: --together folder."
    )
    return Units({}, notes=[hint] * (len(set(unsplit)) >= FEW * len(set(labels))))


def _outermost(folders: list[str], labels: list[str]) -> list[str] | None:
    """The folders, cut at the first level at which every class has many."""
    pairs = set(zip(folders, labels, strict=True))
    for depth in range(1, max(folder.count("/") for folder, _ in pairs) + 2):
        cut = {folder: "/".join(folder.split("/")[:depth]) for folder, _ in pairs}
        if _fewest_in_a_class([cut[f] for f, _ in pairs], [label for _, label in pairs]) >= MANY:
            return [cut[folder] for folder in folders]
    return None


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
