"""Progress bars that suit both a terminal and a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int, unit: str = "image") -> "tqdm[Any]":
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 20
    return tqdm(desc=description, total=total, unit=unit, mininterval=seconds_between_updates)
