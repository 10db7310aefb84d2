"""The user's own embeddings as a data set, checked as scikit-learn checks its input."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from cdro.core.arrays import PENULTIMATE, Array, Ints, NamedArrays
from cdro.core.errors import CdroError, reworded, some
from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageFiles
from cdro.data.index import Attribute
from cdro.data.read import checked, codes_of, index_of, truth_in
from cdro.data.settings import DataSettings
from cdro.data.split_columns import split_columns
from cdro.data.splits import settle_splits
from cdro.data.tables import Table, grid_of_frame
from cdro.data.units import units_of
from cdro.data.values import true_values
from cdro.runtime.fingerprint import digest

Columns = dict[str, list[str]]  # the column names of each depth that came as a DataFrame


def read_embeddings(
    X: Any, y: Any, settings: DataSettings
) -> tuple[Dataset, NamedArrays, list[Any], Columns]:
    """The data set, its features, the classes as `y` has them (text or numbers), and X's columns.

    `y` has the classes, or is a DataFrame with `label` and perhaps `split` and true values.
    """
    if isinstance(X, str | Path) or PENULTIMATE not in _by_depth(X):
        cause = "With y, the first argument should be embeddings, as (rows, width)."
        advice = "For a folder or table of images, leave y out, and give concepts=... by name."
        raise CdroError(cause, advice)
    in_table = isinstance(y, pd.DataFrame) and "label" in y
    classes, codes = as_classes(y["label"] if in_table else y)
    features = as_features(X, "X", {}, len(codes))
    names = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(codes))
    paired = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if paired and {*y.index} == {*names} and not y.index.equals(names):
        raise CdroError("X and y have the same rows in different orders.", "Give y.loc[X.index].")

    # A row is placed by its content, so copies share a split and the rows' order does not matter.
    contents = [digest(row) for row in features[PENULTIMATE]]
    given, units = _describe(y.drop(columns="label"), settings) if in_table else ({}, {})
    table = pd.DataFrame({"split": "", **given, "path": [*map(str, names)]}, dtype=object)
    index, same = index_of(table, [], Attribute([*map(str, classes)], codes)), codes_of(contents)
    # Rows of a few plain features may well be equal and of two classes, so none is dropped for that.
    index = settle_splits(index, contents, np.arange(len(codes)), same, units, settings.seed)
    dataset = Dataset(checked(index), truth_in(table, []), ImageFiles([], []))
    return dataset, features, classes.tolist(), columns_of(X)


def _describe(
    y: pd.DataFrame, settings: DataSettings
) -> tuple[dict[str, list[str]], dict[str, Ints]]:
    """The splits and true values among its columns, and the units."""
    table = Table.of(grid_of_frame("y", y.reset_index(drop=True)), 0)
    used, splits = split_columns(table, table.columns, settings.splits)
    rest = {name: cells for name, cells in table.columns.items() if name not in used}
    units = units_of(rest, [""] * len(y), [""] * len(y), settings.together)
    others = {name: cells for name, cells in rest.items() if name not in units.columns}
    return {"split": splits} | true_values(others), units.ids


def columns_of(given: Any) -> Columns:
    frames = ((d, a) for d, a in _by_depth(given).items() if isinstance(a, pd.DataFrame))
    return {depth: [str(name) for name in frame.columns] for depth, frame in frames}


def as_features(given: Any, name: str, columns: Columns, rows: int | None = None) -> NamedArrays:
    """Finite float32 arrays by depth, of `rows` rows. A DataFrame must have the `columns` of X."""
    arrays = _by_depth(given).items()
    for depth, found in columns_of(given).items():
        if found != (expected := columns.get(depth, found)):
            odd = sorted({*found} ^ {*expected})
            cause = f"differ in {some(odd)}" if odd else "are in another order"
            advice = f"Give these, in this order: {some(expected)}."
            raise CdroError(f"The columns of {name} and those that were fitted {cause}.", advice)
    with reworded(f"{name} should be finite numbers, as (rows, width). ", TypeError):
        features = {d: check_array(a, dtype="float32", order="C") for d, a in arrays}
    lengths = {len(array) for array in features.values()}
    if len(lengths) != 1 or rows not in (None, *lengths):
        has = f"{sorted(lengths)} rows" + ("" if rows is None else f" for {rows} labels in y")
        raise CdroError(f"{name} should have one row an image at every depth, and has {has}.")
    return features


def as_classes(given: Any) -> tuple[Array, Ints]:
    """The sorted classes, and each image's position among them."""
    if isinstance(given, str):
        raise CdroError(f"y should be a list with one class a row, not the string {given!r}.")
    with reworded("y should have one class a row. ", TypeError):
        if missing := np.flatnonzero(pd.isna(cells := np.array(given, object))).tolist():
            raise ValueError(f"It is NaN or None in row {some(missing)}.")
        check_classification_targets(labels := np.array(column_or_1d(cells).tolist()))
        return np.unique(labels, return_inverse=True)


def _by_depth(given: Any) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else {PENULTIMATE: given}
