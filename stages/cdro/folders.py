"""The user's folders, and our cache among them."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache, which projects and queued runs share."""
    return Path(os.environ.get("CDRO_CACHE") or user_cache_path("concept-dro"))


def files_in(path: Path) -> list[Path]:
    """The file itself, or all those in the folder, in order."""
    walked = (Path(d, name) for d, _, names in os.walk(path, followlinks=True) for name in names)
    return sorted(filter(Path.is_file, [path, *walked]))


def fingerprint(path: Path) -> str:
    """A hash that changes when a file at or under `path` is added, removed or written to."""
    stats = ((file.relative_to(path), file.stat()) for file in files_in(path))
    listing = repr([(str(name), stat.st_size, stat.st_mtime_ns) for name, stat in stats])
    return hashlib.sha256(listing.encode()).hexdigest()
