"""Making the splits that a data set lacks.

A hash of its path places each image, so adding, removing or relabelling others never moves it. The
hash is independent of the class, so every class is divided in the same shares.
"""

import hashlib

import numpy as np
import pandas as pd

from cdro.data.index import SPLITS

HELD_OUT = 0.15  # for each of validation and test


def complete_splits(table: pd.DataFrame, seed: int) -> tuple["pd.Series[str]", list[str]]:
    """Every image's split, and notes on those that were made."""
    splits, notes = table["split"].copy(), []
    hashes = table["path"].map(lambda path: hashlib.sha256(f"{seed} {path}".encode()).digest()[:6])
    lots = hashes.map(int.from_bytes) / 2**48

    def divide(rows: "pd.Series[bool]", stay: str, shares: dict[str, float], what: str) -> None:
        splits[rows] = stay
        for _, own in lots[rows].groupby(table["label"]):
            own = own.sort_values()
            start, edge = 0, 0.0
            for name, share in shares.items():
                edge += share
                # A class too small for the hash to divide gives one image, and keeps one.
                stop = min(max(int(np.searchsorted(own, edge)), start + 1), len(own) - 1)
                splits[own.index[start:stop]], start = name, stop
        made = "".join(f"about {share:.0%} to {name}, " for name, share in shares.items())
        notes.append(f"Each class's {what} went {made}{'the rest ' * bool(made)}to {stay}.")

    given, blank = set(splits.dropna()), splits.isna()
    lacking = dict.fromkeys((name for name in SPLITS[1:] if name not in given), HELD_OUT)
    if blank.any() and "train" not in given:  # a table may mark its held-out images alone
        divide(blank, "train", lacking, "images with no split")
        return splits, notes
    if list(lacking) == ["test"]:
        divide(splits == "val", "val", {"test": 0.5}, "val images")
    elif lacking:
        divide(splits == "train", "train", lacking, "train images")
    if blank.any():
        divide(blank, "train", dict.fromkeys(SPLITS[1:], HELD_OUT), "images with no split")
    return splits, notes
