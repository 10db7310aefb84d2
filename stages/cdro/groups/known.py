"""The values that the user has checked, from `labels.known`."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from cdro.core.errors import CdroError, some
from cdro.data.annotations import by_image, read_annotations
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, Attribute, Attributes, plain_name
from cdro.data.values import clean_values


def read_known(path: Path, data: Dataset, values: Mapping[str, Collection[str]]) -> Attributes:
    """`values` are the concepts', by attribute. An empty cell has not been checked."""
    table, rows = read_annotations(path, data)
    columns, known = {plain_name(name): name for name in table.columns}, {}
    for name in (name for name in values if plain_name(name) in columns):
        column, options = columns[plain_name(name)], [*values[name]]
        cells, cleaned = table.columns[column], clean_values(table.columns[column])
        codes = {key.casefold(): code for code, key in enumerate(options)}
        meant = {c: codes.get(c.casefold(), codes.get(v)) for c, v in cleaned.items()}
        if odd := sorted(cell for cell, code in meant.items() if code is None and cleaned[cell]):
            cause = f"{path}: {column} has {odd[0]!r} on line {table.lines_with(column, odd[:1])}."
            raise CdroError(cause, f"It can hold {some(options, 50)}, or be empty.")
        found = np.array([UNKNOWN if meant[cell] is None else meant[cell] for cell in cells])
        if lost := [table.lines[n] for n in np.flatnonzero((rows == UNKNOWN) & (found != UNKNOWN))]:
            cause = f"{path}: the data has no image for line {some(lost)}."
            raise CdroError(cause, "Correct its path, or remove the row.")
        known[name] = Attribute(options, by_image(table, rows, found, data))
    if not any((attribute.codes != UNKNOWN).any() for attribute in known.values()):
        cause = f"labels.known: {path} has no value in a column called {some([*values])}."
        raise CdroError(cause, "Fill it in for the images that you have checked.")
    return known
