"""Making the splits that a data set lacks, so that nothing leaks from one to another.

A unit is the images that must share a split. A hash of its first path places it, so adding, removing
or relabelling others never moves it. The hash is independent of the class, so every class is divided
in the same shares.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cdro.core.arrays import Flags, Floats, Ints
from cdro.core.errors import some
from cdro.core.text import counted
from cdro.data.index import FOLDS, LEFT_OUT, NO_FOLD, SPLITS, Index
from cdro.data.units import joined

TRAIN, VAL, TEST = range(len(SPLITS))
NOT_GIVEN = -2
LARGE = 20  # images of a class
HELD_OUT = 0.15  # for each of validation and test


def settle_splits(
    index: Index,
    keys: Sequence[str],
    same: Ints,
    copies: Ints,
    together: Mapping[str, Ints],
    seed: int,
) -> Index:
    """`keys` place the images. `same` has an id for each file's bytes, and `copies` for a picture."""
    splits, notes = index.splits.copy(), list(index.notes)
    torn = pd.Series(index.labels).groupby(same).transform("nunique").to_numpy() > 1
    splits[torn] = LEFT_OUT
    notes += _note(index, torn, "left out, since the same file is in two classes")
    leaked = (splits >= 0) & (splits < _latest(splits, copies))
    splits[leaked] = LEFT_OUT
    notes += _note(index, leaked, "left out, since a later split has a copy or near-copy")
    for name, ids in together.items():
        if (shared := (splits >= 0) & (splits < _latest(splits, ids))).any():
            what = f"found to share {name} with a later split, so scores may be too high"
            notes += _note(index, shared, what)

    units = joined(len(index), copies, *together.values())
    ways = ["a picture (copies and near-copies)"] * (len(np.unique(copies)) < len(index))
    ways += [name for name, ids in together.items() if len(np.unique(ids)) < len(index)]
    latest, lots = _latest(splits, units), _lots(keys, units, seed)
    # An image with no split joins the rest of its unit.
    given = np.where((splits == NOT_GIVEN) & (latest >= 0), latest, splits)
    splits, made = _complete(given, index.labels, units, lots)
    named = [name for code, name in enumerate(SPLITS) if code in given]
    pooled = np.isin(given, [TRAIN, NOT_GIVEN])
    folds = None if {"val", "test"} <= {*named} else _folds(index.labels, units, lots, pooled)
    if made and ways:
        count = counted(len(np.unique(units)), "unit")
        notes.append(f"Images that share {' or '.join(ways)} stayed together, as {count}.")
    return replace(
        index, splits=splits, units=units, folds=folds, given=named, notes=notes, made=made
    )


def _note(index: Index, rows: Flags, what: str) -> list[str]:
    paths = [index.paths[row] for row in np.flatnonzero(rows)]
    count = counted(len(paths), "image was", "images were")
    return [f"{count} {what}: {some(paths, 3)}."] if paths else []


def _latest(splits: Ints, ids: Ints) -> Ints:
    return pd.Series(splits).groupby(ids).transform("max").to_numpy()


def _lots(keys: Sequence[str], units: Ints, seed: int) -> Floats:
    """A number from 0 to 1 for each unit."""
    first: dict[int, str] = {}
    for unit, key in zip(units.tolist(), keys, strict=True):
        first[unit] = min(first.get(unit, key), key)
    texts = (f"{seed} {first[unit]}".encode(errors="surrogateescape") for unit in range(len(first)))
    return np.array([int.from_bytes(hashlib.sha256(text).digest()[:6]) for text in texts]) / 2**48


def _folds(labels: Ints, units: Ints, lots: Floats, pooled: Flags) -> Ints | None:
    """Each class's units are dealt out in turn.

    There are none if one unit is all of a large class, which its fold's head would never have seen.
    """
    own, first, places = np.unique(units[pooled], return_index=True, return_inverse=True)
    folds = np.full(len(labels), NO_FOLD)
    folds[pooled] = np.argsort(np.lexsort([lots[own], labels[pooled][first]]))[places] % FOLDS
    spread = pd.Series(folds[pooled]).groupby(labels[pooled]).agg(["size", "nunique"])
    return None if ((spread["size"] >= LARGE) & (spread["nunique"] == 1)).any() else folds


def _complete(given: Ints, labels: Ints, units: Ints, lots: Floats) -> tuple[Ints, list[str]]:
    """Every image's split, and notes on those that were made."""
    splits = given.copy()
    blank, lacking = splits == NOT_GIVEN, {s: HELD_OUT for s in (VAL, TEST) if s not in splits}
    if blank.any() and TRAIN not in splits:  # a table may mark its held-out images alone
        steps = [(blank, TRAIN, lacking, "images with no split")]
    else:
        steps = [(splits == TRAIN, TRAIN, lacking, "train images")] if lacking else []
        steps = [(splits == VAL, VAL, {TEST: 0.5}, "val images")] if [*lacking] == [TEST] else steps
        steps += [(blank, TRAIN, {VAL: HELD_OUT, TEST: HELD_OUT}, "images with no split")] * bool(
            blank.any()
        )
    notes = []
    for rows, stay, shares, what in steps:
        splits[rows] = _divide(labels[rows], units[rows], lots, stay, shares)
        made = "".join(f"about {share:.0%} to {SPLITS[s]}, " for s, share in shares.items())
        notes.append(f"Each class's {what} went {made}{'the rest ' * bool(made)}to {SPLITS[stay]}.")
    return splits, notes


def _divide(
    labels: Ints, units: Ints, lots: Floats, stay: int, shares: Mapping[int, float]
) -> Ints:
    """A unit counts as of its rarest class, so that rare classes reach every split."""
    sizes, split_of = np.bincount(labels), np.full(len(lots), stay)
    rarest_first = np.argsort(sizes[labels], kind="stable")
    own, first, counts = np.unique(units[rarest_first], return_index=True, return_counts=True)
    classes = labels[rarest_first][first]
    # A unit that would overfill the held-out splits comes last.
    order = lots[own] + ((counts > 1) & (counts > sum(shares.values()) * sizes[classes])) * counts
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        members, start, edge = members[np.argsort(order[members])], 0, 0.0
        for split, share in shares.items():
            edge += share
            # A class too small for the hash to divide gives one unit, and keeps one.
            stop = min(max(int(np.searchsorted(order[members], edge)), start + 1), len(members) - 1)
            split_of[own[members[start:stop]]], start = split, stop
    return split_of[units]
