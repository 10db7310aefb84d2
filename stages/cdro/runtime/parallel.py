"""Working through many small items on all cores, and showing the progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from cdro.core.arrays import chunks

In = TypeVar("In")
Out = TypeVar("Out")
THREADS = min(os.cpu_count() or 1, 16)
TINY, MANY = 4000, 30_000  # bytes in a file, and files that repay starting processes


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


def over_files(
    work: Callable[[In], Out], items: Sequence[In], files: Sequence[object], size: int = 256
) -> Iterator[list[Out]]:
    """As `in_parallel`, for work on `files` that can be sent to another process.

    On tiny files, threads mostly wait for one another, and take nearly twice as long as one.
    """
    paths = (Path(f) if isinstance(f, str) else None for f in files[:: len(files) // 100 + 1])
    if not all(path and path.is_file() and path.stat().st_size < TINY for path in paths):
        return in_parallel(work, items, size)
    batches = (map(work, items[part]) for part in chunks(len(items), size))
    if len(items) < MANY:
        return map(list, batches)
    import joblib

    processes = joblib.Parallel(min(joblib.cpu_count(), 8), return_as="generator")
    return processes(map(joblib.delayed(list), batches))


def progress(description: str, total: int, unit: str = "image", done: int = 0) -> "tqdm[Any]":
    """A bar with the time left, which suits both a terminal and a log file."""
    pause = 0.2 if sys.stderr.isatty() else 20
    quiet = os.environ.get("RANK", "0") != "0" or bool(os.environ.get("TQDM_DISABLE"))
    return tqdm(None, description, total, initial=done, unit=unit, mininterval=pause, disable=quiet)
