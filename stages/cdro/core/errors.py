"""The error that users can act on, and helpers that word it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

FREE_SPACE = "Free some space, and run again. `dvc gc --workspace` deletes all other runs' models."
NOISE = re.compile(r"(?s):\narray=.*(?=\nReshape)|\n\w+ does not accept.*")  # in scikit-learn's


class CdroError(ValueError):
    """Bad input or settings. The message names the cause and the way out, and needs no traceback."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}\n{advice}" if advice else cause)


@contextmanager
def reworded(prefix: str = "", also: type[Exception] = ValueError) -> Iterator[None]:
    """Turn a library's complaint about its input into ours."""
    try:
        yield
    except (ValueError, RuntimeError, also) as error:
        raise CdroError(prefix + NOISE.sub("", str(error))) from error


def suggest(name: object, choices: Iterable[str]) -> str:
    """The nearest valid name, if one is near, and then all of them."""
    valid = list(choices)
    nearest = get_close_matches(str(name).lower(), valid, n=1)
    guess = f"Did you mean {nearest[0]}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(valid)}."


def choose(setting: str, value: object, choices: Iterable[str]) -> str:
    valid = list(choices)
    if value not in valid:
        raise CdroError(f"{setting}: {value!r} is not known. {suggest(value, valid)}")
    return str(value)


def some(items: Sequence[object], limit: int = 5) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
