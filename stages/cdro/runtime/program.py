"""How the stages and the command start and end."""

import atexit
import errno
import gc
import os
import sys
from io import TextIOWrapper
from types import TracebackType

from cdro.core.errors import FREE_SPACE, CdroError

FULL = f"The disk is full. Nothing unfinished counts as done.\n{FREE_SPACE}"
TOO_LARGE = "A file is too large for this disk, or `ulimit -f`.\nMove the project, or raise that."
DISK_ERRORS: dict[object, str] = {errno.ENOSPC: FULL, errno.EDQUOT: FULL, errno.EFBIG: TOO_LARGE}


def start_program() -> None:
    """Call this before importing torch."""
    sys.excepthook = _explain
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Importing torch makes many long-lived objects, which garbage collection would scan repeatedly.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenMP's threads spin for milliseconds while they wait. When another program wants a core, as a
    # parallel experiment does, that makes training tens of times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def _explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """An error that the user can fix ends the program with a message, not a traceback."""
    code, file = getattr(error, "errno", None), getattr(error, "filename", None)
    if code in DISK_ERRORS or isinstance(error, CdroError):
        print(f"\n{DISK_ERRORS.get(code, error)}\n", file=sys.stderr)
    elif isinstance(error, OSError) and file:
        print(f"\n{file}: {error.strerror}.\n", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
