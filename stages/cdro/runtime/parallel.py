"""Working through many small items on all cores, and showing the progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from tqdm import tqdm

from cdro.core.arrays import chunks

In = TypeVar("In")
Out = TypeVar("Out")
THREADS = min(os.cpu_count() or 1, 16)


def in_parallel(
    work: Callable[[In], Out], items: Iterable[In], size: int = 256
) -> Iterator[list[Out]]:
    """Results in order, a batch at a time, with the next two under way while each is in use.

    Threads suffice, since Pillow releases the GIL. They get items in parcels, because handing over
    a small image costs as much as decoding it.
    """
    remaining = iter(items)
    with ThreadPoolExecutor(THREADS) as pool:

        def start() -> list[Future[list[Out]]]:
            batch = list(islice(remaining, size))
            parcels = chunks(len(batch), max(len(batch) // (2 * THREADS), 1))
            return [pool.submit(list, map(work, batch[part])) for part in parcels]

        pending, following = start(), start()
        while pending:
            results = [result for parcel in pending for result in parcel.result()]
            pending, following = following, start()
            yield results


def progress(description: str, total: int, unit: str = "image", done: int = 0) -> "tqdm[Any]":
    """A bar with the time left, which suits both a terminal and a log file."""
    pause = 0.2 if sys.stderr.isatty() else 20
    quiet = os.environ.get("RANK", "0") != "0" or bool(os.environ.get("TQDM_DISABLE"))
    return tqdm(None, description, total, initial=done, unit=unit, mininterval=pause, disable=quiet)
