"""Progress bars that suit both a terminal and a log file."""

import os
import sys
import time
from typing import Any

from tqdm import tqdm

FORECAST_AFTER, LONG = 3, 90  # seconds


def progress(description: str, total: int, unit: str = "image", done: int = 0) -> "tqdm[Any]":
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        mininterval=seconds_between_updates,
        disable=os.environ.get("RANK", "0") != "0",
    )


class Forecast:
    """Says once, after a few steps, how long the work will take, if that is long."""

    def __init__(self, steps: int) -> None:
        self.steps, self.seen, self.start, self.said = steps, 0, 0.0, False

    def step(self) -> None:
        self.seen += 1
        if self.seen == 1:  # which is slow, and so left out
            self.start = time.monotonic()
        elif not self.said and (elapsed := time.monotonic() - self.start) > FORECAST_AFTER:
            self.said, seconds = True, elapsed / (self.seen - 1) * self.steps
            if seconds > LONG:
                span = (
                    f"{seconds / 3600:,.1f} hours"
                    if seconds > 5400
                    else f"{seconds / 60:.0f} minutes"
                )
                tqdm.write(f"Estimated time: {span} for this stage's {self.steps:,} steps.")
