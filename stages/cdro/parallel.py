"""Working through many small items on all cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from cdro.arrays import chunks

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], batch_size: int = 256
) -> Iterator[list[Result]]:
    """Results in order, a batch at a time, with the next one under way while each is in use.

    Threads suffice, since Pillow releases the GIL. They get items in parcels, because handing over
    a small image costs as much as decoding it.
    """
    remaining, threads = iter(items), min(os.cpu_count() or 1, 16)
    with ThreadPoolExecutor(threads) as pool:

        def start() -> list[Future[list[Result]]]:
            batch = list(islice(remaining, batch_size))
            parcels = chunks(len(batch), max(len(batch) // (2 * threads), 1))
            return [pool.submit(list, map(function, batch[part])) for part in parcels]

        pending = start()
        while pending:
            results = [result for parcel in pending for result in parcel.result()]
            pending = start()
            yield results
