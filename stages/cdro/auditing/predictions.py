"""A model's predictions, from a table or a list, as classes of the data."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdro.core.arrays import Ints
from cdro.core.errors import CdroError, some
from cdro.core.text import counted
from cdro.data.annotations import by_image, read_annotations
from cdro.data.columns import spaced
from cdro.data.dataset import Dataset
from cdro.data.index import UNKNOWN, plain_name
from cdro.data.values import NO_LABEL

PREDICTION = re.compile(r"(y )?pred(s|icted|ictions?)?( label| class)?")
FEWEST = 5  # images of a class, to say what the model calls it
NUMBERED = re.compile(r"(?i)(?:label[_ ])?(\d+)(?:\.0+)?")  # as unnamed outputs are called


def read_predictions(given: Any, data: Dataset) -> tuple[Ints, list[str]]:
    """Each image's predicted class, or UNKNOWN if it has none, and notes on them."""
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        if len(data.images) or np.shape(given) != (len(data.index),):
            advice = "With embeddings, it can also be a list with one class a row."
            raise CdroError("predictions should be a table's file or a DataFrame.", advice)
        return as_classes([*map(str, given)], data.index.classes, "The predictions")
    table, rows = read_annotations(given if isinstance(given, pd.DataFrame) else Path(given), data)
    named = [name for name in table.columns if PREDICTION.fullmatch(spaced(table.spelt[name]))]
    columns = [name for name in ("prediction", *named, "label") if name in table.columns]
    if not columns:
        raise CdroError(f"{table.name} has no column called prediction or label.", "Name one so.")
    codes, notes = as_classes(table.columns[columns[0]], data.index.classes, table.name)
    if strangers := int((rows == UNKNOWN).sum()):
        notes.append(
            f"{table.name} has {counted(strangers, 'row')} whose image is not in the data."
        )
    every = by_image(table, rows, codes, data)
    if columns[0] == "label" and np.all((every == data.index.labels) | (every == UNKNOWN)):
        advice = "If those are the true classes, call the model's column prediction."
        notes.append(f"The predictions are from label in {table.name}, and all are right. {advice}")
    return every, notes


def as_classes(names: Sequence[str], classes: list[str], source: str) -> tuple[Ints, list[str]]:
    """Positions in `classes`, with one past the last for any other name. Empty ones are UNKNOWN."""
    spelt = _joined, plain_name, str  # each stricter than the last
    codes = {spell(name): code for spell in spelt for code, name in enumerate(classes)}
    found, notes = {}, []
    for name in set(names):
        spellings = name, plain_name(name), name.removesuffix(".0"), _joined(name.split(",")[0])
        other = UNKNOWN if name.lower() in NO_LABEL else len(classes)
        found[name] = next((codes[spelling] for spelling in spellings if spelling in codes), other)
    odd = sorted(name for name, code in found.items() if code == len(classes))
    numbers = {name: int(match[1]) for name in odd if (match := NUMBERED.fullmatch(name))}
    if not any(0 <= code < len(classes) for code in found.values()):
        if not odd or len(numbers) < len(odd) or max(numbers.values()) >= len(classes):
            cause = f"{source}: none of {some(odd) or 'its empty cells'} is a class of the data."
            raise CdroError(cause, f"Give the predictions these names: {some(classes, 20)}.")
        found |= numbers
        notes.append(
            f"The predictions are numbers, taken for the classes in order: {some(classes)}."
        )
    elif odd:
        notes.append(f"Predictions of {some(odd)} count as wrong: the data has no such class.")
    return np.array([found[name] for name in names]), notes


def _joined(name: str) -> str:
    return plain_name(name).replace(" ", "")


def faults(predicted: Ints, labels: Ints, classes: list[str]) -> list[str]:
    """Warnings, if the model's classes seem to be the data's under other names."""
    advice = f"Check that the predictions use these names as the data does: {some(classes, 20)}."
    counts = np.zeros((len(classes), len(classes) + 1), int)
    np.add.at(counts, (labels, predicted), 1)
    for label, own in enumerate(counts):
        # Most of the class gets one other name, and its own goes to another class, or is not used.
        name, given = own.argmax(), counts[:, label] / counts.sum(axis=1).clip(1)
        misplaced = given.argmax() != label if given.any() else name == len(classes)
        if name != label and own[name] > max(own.sum() / 2, FEWEST) and misplaced:
            other = classes[name] if name < len(classes) else "what is no class of the data"
            return [f"The model calls most images of {classes[label]} {other}. {advice}"]
    return []
