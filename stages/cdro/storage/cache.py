"""The cache of features and backbones, which all of a user's projects and programs share."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from diskcache import Cache, Timeout
from platformdirs import user_cache_path

from cdro.core.errors import CdroError

GIGABYTES = "10"
OPTIONS = {"eviction_policy": "least-recently-used", "disk_min_file_size": 2**20}
OPTIONS |= {"sqlite_journal_mode": "truncate"}  # write-ahead logging fails on network file systems


class _Shared(Cache):  # type: ignore[misc]  # diskcache has no annotations
    def drop_tag_index(self) -> None:
        """We make none. Opening calls this, and diskcache's does not wait for another's lock."""


def cache_folder() -> Path:
    return Path(os.environ.get("CDRO_CACHE") or user_cache_path("concept-dro"))


@contextmanager
def open_cache() -> Iterator[Cache]:
    """Bytes by key. It is an SQLite database, so other processes and kills cannot damage an entry."""
    folder, limit = cache_folder() / "features", os.environ.get("CDRO_CACHE_GB") or GIGABYTES
    if not limit.replace(".", "", 1).isdecimal():
        raise CdroError(f"CDRO_CACHE_GB is {limit!r}.", "Give a number of gigabytes, such as 10.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with _Shared(str(folder), size_limit=int(float(limit) * 1e9), **OPTIONS) as cache:
            yield cache
    except (sqlite3.Error, Timeout, PermissionError) as error:
        advice = "Delete that folder or free some space, or set CDRO_CACHE to another one."
        raise CdroError(f"The cache in {folder} cannot be used: {error}.", advice) from error
