"""The splits that a table's columns give: by their values, or as flags such as is_valid."""

import re
from collections.abc import Collection, Mapping

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.columns import TRUE, is_flag
from cdro.data.split_names import ADVICE, NUMBERS, ORDER, is_plain_split, splits_named, words_in
from cdro.data.tables import Table
from cdro.data.values import NOT_KNOWN

SETS = re.compile(r"(data.?)?(sub)?set(.?id)?")
Found = tuple[list[str], list[str]]  # the columns, and each row's split, which may be empty


def split_columns(table: Table, names: Collection[str], given: Mapping[str, str]) -> Found:
    """`given` is data.splits. A column that looks like splits and is not understood is refused."""
    flags = [name for name in names if is_plain_split(name) and is_flag(table.columns[name])]
    clear, unclear = {}, {}
    for name in (name for name in names if name not in flags):
        cells = {cell for cell in set(table.columns[name]) if cell.lower() not in NOT_KNOWN}
        if not cells or (len(cells) > limits.VALUES and name != "split"):
            continue
        words = set(words_in(table.spelt[name]))
        folds, says_split = (
            bool(words & {"cv", "fold", "kfold"}),
            bool(words & {"split", "partition"}),
        )
        telling = says_split or bool(SETS.fullmatch(name))
        plain = {cell: cell.removesuffix(".0") for cell in cells}
        found = splits_named(plain.values(), (NUMBERS if telling and not folds else {}) | {**given})
        splits, unknown = set(found.values()), sorted(c for c in cells if plain[c] not in found)
        if not unknown and (len(splits) > 1 or telling or folds):
            meanings = {cell: found[plain[cell]].replace("any", "") for cell in cells}
            rank = name == "split", telling
            clear[name] = rank, [meanings.get(cell, "") for cell in table.columns[name]]
        elif says_split or folds or (telling and splits) or ("train" in splits and len(splits) > 1):
            unclear[name] = unknown
    if "split" in unclear or (unclear and not clear and not flags):
        name = "split" if "split" in unclear else next(iter(unclear))
        where = (
            f"{some([*map(repr, unclear[name])])} on line {table.lines_with(name, unclear[name])}"
        )
        cause = f"{table.name}: the column {name} looks like splits, but has {where}."
        raise CdroError(cause, ADVICE.format(unclear[name][0]))
    if not clear:
        return flags, _flagged(table, flags, given)
    best = [name for name in clear if clear[name][0] == max(rank for rank, _ in clear.values())]
    if any(clear[name] != clear[best[0]] for name in best):
        raise CdroError(
            f"{table.name}: {some(best)} give different splits.", "Name one of them split."
        )
    return best, clear[best[0]][1]


def _flagged(table: Table, flags: list[str], given: Mapping[str, str]) -> list[str]:
    """A row that no flag marks is in train, or in test if the only flag is train's."""
    named = {name: split for name, split in splits_named(flags, given).items() if split != "any"}
    kinds = set(named.values())
    unmarked = "test" if kinds == {"train"} else "train" if kinds and "train" not in kinds else ""
    splits = [unmarked] * len(table.lines)
    for name in sorted(named, key=lambda name: ORDER.index(named[name])):
        marks = [cell.lower() in TRUE for cell in table.columns[name]]
        if named[name] == "val" and name not in given and 2 * sum(marks) > len(marks):
            cause = f"{table.name}: {name} marks most rows, so it may not mean validation."
            raise CdroError(cause, ADVICE.format(name))
        splits = [named[name] if mark else split for mark, split in zip(marks, splits, strict=True)]
    return splits
