"""The error that users can act on, and helpers that word it."""

import errno
import sys
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from io import TextIOWrapper
from typing import cast

FREE_SPACE = (
    "Free some space, and run again. `dvc gc --workspace` does so by deleting the models and other "
    "outputs of every run but the current one."
)


class CdroError(ValueError):
    """Bad input or settings. The message names the cause and the way out, and needs no traceback."""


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


def run(main: Callable[[], None]) -> None:
    """Run a program. A fault that the user can mend ends it with a message, not a traceback."""
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        main()
    except CdroError as error:
        sys.exit(f"\n{error}\n")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(f"\nThe disk is full. Nothing unfinished counts as done.\n{FREE_SPACE}\n")
        if error.errno == errno.EFBIG:
            sys.exit(
                "\nA file is too large for this disk's format, or for `ulimit -f`.\n"
                "Move the project or raise the limit, and run again.\n"
            )
        if error.filename:
            sys.exit(f"\n{error.filename}: {error.strerror}.\n")
        raise
