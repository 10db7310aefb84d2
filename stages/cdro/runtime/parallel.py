"""Working through many small items on all cores, and showing the progress."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from multiprocessing import current_process
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from cdro.core.arrays import chunks

In = TypeVar("In")
Out = TypeVar("Out")
THREADS = min(os.cpu_count() or 1, 16)
TINY = 4000  # bytes in a file
# The files that repay starting processes: tiny ones, and any where threads would queue for Python.
MANY, MANY_FOR_MANY_CORES = 30_000, 3000
ALL_CORES = threading.Lock()  # of two limits on BLAS that overlap, the later would never be lifted


def in_parallel(
    work: Callable[[In], Out], items: Iterable[In], size: int = 256
) -> Iterator[list[Out]]:
    """Results in order, a batch at a time, with the next two under way while each is in use."""
    with ThreadPoolExecutor(THREADS) as pool:
        yield from _in_order(pool, work, items, size)


def side_by_side(work: Callable[[In], Out], items: Sequence[In]) -> list[Out]:
    """For a few long jobs in NumPy, most of which uses one core."""
    if len(items) == 1:
        return [work(items[0])]
    with ALL_CORES, threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as pool:
        return [*pool.map(work, items)]


def over_files(
    work: Callable[[In], Out], items: Sequence[In], files: Sequence[object], size: int = 256
) -> Iterator[list[Out]]:
    """As `in_parallel`, for work on `files` that can be sent to another process.

    Pillow releases the GIL for only part of its work. So 16 threads decode no more photographs than 5
    processes do, and on tiny files two threads take longer than one.
    """
    sample = files[:: len(files) // 100 + 1]
    paths = [Path(file) for file in sample if isinstance(file, str | os.PathLike)]
    if len(paths) < len(sample):
        return in_parallel(work, items, size)
    tiny = all(path.is_file() and path.stat().st_size < TINY for path in paths)
    repays = (tiny and len(items) >= MANY) or (THREADS > 4 and len(items) >= MANY_FOR_MANY_CORES)
    if repays and not current_process().daemon:  # which may start no others
        results = _in_processes(work, items, max(size, 1024 if tiny else 256))
        return iter(lambda: list(islice(results, size)), [])
    if tiny:
        return ([*map(work, items[part])] for part in chunks(len(items), size))
    return in_parallel(work, items, size)


def _in_processes(work: Callable[[In], Out], items: Iterable[In], size: int) -> Iterator[Out]:
    """loky's, since those of the standard library would run the caller's script again."""
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    with ProcessPoolExecutor(min(cpu_count(), 8)) as pool:
        yield from chain.from_iterable(_in_order(pool, work, items, size))


def _in_order(
    pool: Executor, work: Callable[[In], Out], items: Iterable[In], size: int
) -> Iterator[list[Out]]:
    """Workers get items in parcels, because handing over a small image costs as much as decoding it."""
    remaining = iter(items)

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
