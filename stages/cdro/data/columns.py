"""Which of a table's columns give the class, and which the patient or video."""

import re
from collections.abc import Collection, Iterable, Mapping

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.split_names import is_plain_split, words_in
from cdro.data.tables import NESTED, Table

Columns = Mapping[str, list[str]]
LABEL = "(?:label|class|category|target|diagnosis|dx|ground truth|gt)"
LABELS = re.compile(f"(?:true |image )?{LABEL}(?:e?s)?(?: (?:name|id|idx|index|text))?|y")
PEOPLE = "patient|subject|participant|person|individual|identity"
UNIT = f"(?:{PEOPLE}|lesion|case|study|exam|specimen|slide|wsi|video|clip|sequence|seq|burst)"
ID = "id|uid|identifier|no|nr|num|number|name|code|key|instance uid|file|filename|path"
UNITS = re.compile(f"(?:.* )?(?:{UNIT}|pat|subj) ?({ID})|{UNIT}|pid|mrn")
# Columns about the file, which are never taken for its class.
CREDITS = "licen[cs]e|author|photographer|credits?|copyright|attribution|url|link"
REMARKS = "date|time|width|height|bytes|format|hash|notes?|comments?|caption|description"
ABOUT_THE_FILE = re.compile(rf"\b({CREDITS}|{REMARKS}|confidence|probability)\b")
TRUE, FALSE = {"1", "1.0", "true", "yes", "y", "t", "x"}, {"0", "0.0", "false", "no", "n", "f", ""}


def spaced(header: str) -> str:
    return " ".join(words_in(header))


def is_flag(cells: Iterable[str]) -> bool:
    return {cell.lower() for cell in set(cells)} <= TRUE | FALSE


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d.]*", cell))


def label_column(table: Table, names: Collection[str]) -> str | None:
    """The one of `names` whose header says that it is the class."""
    found = [name for name in names if LABELS.fullmatch(spaced(table.spelt[name]))]
    found = [name for name in found if not (name == "y" and "x" in table.columns)]
    found = sorted({"label", "class"} & {*found})[-1:] or found
    if "y" in found and not all(
        same_partition(table.columns["y"], table.columns[n]) for n in found
    ):
        return "y"
    if any(not same_partition(table.columns[found[0]], table.columns[name]) for name in found[1:]):
        cause = f"{table.name}: any of {some(found)} may be the class."
        raise CdroError(cause, ask_for_label(found))
    # Names make better classes than their numbers.
    return min(found, key=lambda name: is_number(table.columns[name][0]), default=None)


def one_hot(table: Table, names: Collection[str]) -> tuple[list[str], list[str]] | None:
    """The columns that mark one class a row, if there are such, and the class of each row."""
    flags = [name for name in names if is_flag(table.columns[name]) and any(table.columns[name])]
    for columns in (flags, [name for name in flags if not is_plain_split(name)]):
        marks = ([cell.lower() in TRUE for cell in table.columns[name]] for name in columns)
        rows = list(zip(*marks, strict=True))
        single = sum(sum(row) == 1 for row in rows) >= 0.9 * len(rows)
        if single and sum(not is_plain_split(name) for name in columns) > 1:
            stems = {words_in(table.spelt[name])[0] if "_" in name else name for name in columns}
            rivals = possible_labels({n: table.columns[n] for n in names if n not in columns})
            if len(stems) == 1 and not LABELS.fullmatch(min(stems)) and rivals:
                return None  # sex_male and sex_female spell out one column among others
            classes = [re.sub(f"(?i)^{LABEL}[_ ](?=.)", "", table.spelt[name]) for name in columns]
            return columns, [classes[row.index(True)] if sum(row) == 1 else "" for row in rows]
    return None


def possible_labels(columns: Columns) -> list[str]:
    """The columns that could be the class: with a few values that recur, or with nested ones."""
    found, others = [], [*unit_columns(columns), *"xy" * ({"x", "y"} <= columns.keys())]
    for name, cells in columns.items():
        values, rows = set(cells) - {""}, len(cells) - cells.count("")
        recur = 2 <= len(values) <= min(limits.CLASSES, max(rows // 2, 5))
        if name not in others and not ABOUT_THE_FILE.search(spaced(name)):
            found += [name] * (recur or any(value.startswith(NESTED) for value in values))
    return found


def unit_columns(columns: Columns) -> list[str]:
    """Those that name a patient, lesion or video. A bare `person` or `case` must have many values."""
    matches = {name: match for name in columns if (match := UNITS.fullmatch(spaced(name)))}
    return [n for n, match in matches.items() if len(set(columns[n])) >= (3 if match[1] else 8)]


def ask_for_label(names: list[str], folders: bool = False) -> str:
    other = ", or --label folder if the folders are the classes" * folders
    return f"Name it, as in --label '{names[0]}'{other}. The setting is data.label."


def same_partition(first: list[str], second: list[str]) -> bool:
    pairs = {pair for pair in zip(first, second, strict=True) if all(pair)}
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
