"""One spelling for each class and each true value, and none for what means "not known"."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from cdro.core import limits
from cdro.core.errors import CdroError, some
from cdro.data.tables import NESTED

NO_LABEL = {"", "n/a", "#n/a", "nan", "null", "<na>", "?", "-"}  # NA may well be a class
NO_CLASS = re.compile(
    r"(?i)(no|not|un)[\W_]?(label|labell?ed|sorted|classified)([\W_]?(images|data|set))?"
)
NOT_KNOWN = NO_LABEL | {"na", "unknown"}  # as an attribute's value


def clean_labels(labels: list[str], splits: list[str], wanted: Collection[str]) -> list[str]:
    """Empty where an image has no class. `wanted` is data.classes."""
    names = {cell: _text(cell) for cell in set(labels)}
    if nested := [name[1:] for name in names.values() if name.startswith(NESTED)]:
        raise CdroError(f"A label is not one class: {nested[0]}.", "Give each image one, as text.")
    found = set(names.values())
    names = {cell: _whole(name) if _whole(name) in found else name for cell, name in names.items()}
    found = set(names.values())
    if wanted:
        classes = set(map(_text, wanted))
        if absent := sorted(classes - found):
            advice = f"There are: {some(sorted(found - {''}), 20)}."
            raise CdroError(f"data.classes: no image has {some(absent)}.", advice)
    else:
        blank = NO_LABEL - {"-"} if "+" in found else NO_LABEL
        classes = {n for n in found if n.lower() not in blank and not NO_CLASS.fullmatch(n)}
        trained = {
            names[c] for c, split in zip(labels, splits, strict=True) if split in ("", "train")
        }
        if (minus := _unknown_number(classes)) & trained and {*map(_whole, classes)} == {
            "-1",
            "0",
            "1",
        }:
            advice = "List the classes in data.classes, such as -S 'data.classes=[-1,0,1]'."
            raise CdroError("The label -1 may be a class beside 0 and 1, or may mean none.", advice)
        classes -= minus
        spellings = Counter(map(str.casefold, classes))
        if alike := sorted((n for n in classes if spellings[n.casefold()] > 1), key=str.casefold):
            advice = "Spell each class one way, or list them in data.classes if they are distinct."
            raise CdroError(f"The classes {some(alike)} differ only in letter case.", advice)
    return [names[cell] if names[cell] in classes else "" for cell in labels]


def true_values(columns: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The columns that may be attributes. Those with one value, or very many, are ids and remarks."""
    found = {}
    for name, cells in columns.items():
        if len(set(cells)) <= 10 * limits.VALUES and name not in ("path", "label", "split"):
            values = clean_values(cells)
            if 2 <= len(set(values.values()) - {""}) <= limits.VALUES:
                values = {cell: _text(value) for cell, value in values.items()}
                found[_text(name)] = [values[cell] for cell in cells]
    return found


def clean_values(cells: Iterable[str]) -> dict[str, str]:
    """Each cell's value, whatever its letter case. It is empty where not known."""
    plain = {cell: _whole(unicodedata.normalize("NFC", cell).casefold()) for cell in set(cells)}
    unknown = NOT_KNOWN | _unknown_number(set(plain.values()) - NOT_KNOWN)
    return {cell: "" if value in unknown else value for cell, value in plain.items()}


def printable(name: str) -> str:
    """A file's name, which may have bytes that are not UTF-8, as text."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _text(cell: str) -> str:
    if printable(cell) != cell:
        cause = f"The table is not UTF-8 text: it has {printable(cell)}."
        raise CdroError(cause, "Save it as CSV UTF-8.")
    return unicodedata.normalize("NFC", cell)


def _whole(value: str) -> str:
    """pandas saves whole numbers as 1.0 in a column that has gaps."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", value)


def _unknown_number(values: set[str]) -> set[str]:
    """-1 means not known, unless it is half of a pair such as -1 and 1, or one of several negatives."""
    minus = values & {"-1", "-1.0"}
    others = values - minus
    return minus if len(others) > 1 and not any(re.match(r"-\d", v) for v in others) else set()
