"""The splits that a table's columns give: by their values, or as flags such as is_valid."""

import re
from collections.abc import Collection, Mapping

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.columns import TRUE, is_flag
from cdro.data.split_names import (
    ADVICE,
    NUMBERS,
    ORDER,
    is_plain_split,
    parse,
    splits_named,
    words_in,
)
from cdro.data.tables import Table
from cdro.data.values import NOT_KNOWN

SETS = re.compile(r"(data.?)?(sub)?set(.?id)?")
ALONE = re.compile(r"(data.?)?(split|partition|fold)s?|(sub)?set")  # whatever their values
Found = tuple[list[str], list[str]]  # the columns, and each row's split, which may be empty


def split_columns(table: Table, names: Collection[str], given: Mapping[str, str]) -> Found:
    """`given` is data.splits. A column that looks like splits and is not understood is refused."""
    names = [name for name in names if given.get(name) != "any"]
    flags = [name for name in names if _marks_split(name) and is_flag(table.columns[name])]
    clear, unclear = {}, {}
    for name in (name for name in names if name not in flags):
        cells = {cell for cell in set(table.columns[name]) if cell.lower() not in NOT_KNOWN}
        if not cells or (len(cells) > limits.VALUES and name != "split"):
            continue
        words = set(words_in(table.spelt[name]))
        folds = bool(words & {"cv", "fold", "kfold"})
        telling = bool(words & {"split", "partition"} or SETS.fullmatch(name))
        plain = {cell: cell.removesuffix(".0") for cell in cells}
        numbers = NUMBERS if telling and not folds and not _mostly_ones(table.columns[name]) else {}
        found = splits_named(plain.values(), numbers | {**given})
        splits, unknown = set(found.values()), sorted(c for c in cells if plain[c] not in found)
        marks_test = splits == {"test"} and "" in table.columns[name]
        if not unknown and (len(splits) > 1 or telling or folds or marks_test):
            meanings = {cell: found[plain[cell]].replace("any", "") for cell in cells}
            rank = name == "split", telling
            clear[name] = rank, [meanings.get(cell, "") for cell in table.columns[name]]
        elif unknown and (
            ALONE.fullmatch(name)
            or ((telling or folds) and (splits or any(cell[-1].isdigit() for cell in cells)))
            or ("train" in splits and len(splits) > 1)
            or (len(cells) <= 3 and "test" in map(str.lower, cells))
        ):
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
    marked = [split for split in clear[best[0]][1] if split]
    if "train" in marked and len(marked) == len({*marked}) < len(table.lines) / 3:
        cause = f"{table.name}: {best[0]} names each split once, as merged cells do."
        raise CdroError(cause, "Give the split in every row.")
    return best, clear[best[0]][1]


def _marks_split(header: str) -> bool:
    """is_external_test does, and covid_test does not."""
    return is_plain_split(header) or bool(parse(header).split and words_in(header)[0] == "is")


def _mostly_ones(cells: list[str]) -> bool:
    """Then 1 may mean train."""
    return 2 * (cells.count("1") + cells.count("1.0")) > len(cells)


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
