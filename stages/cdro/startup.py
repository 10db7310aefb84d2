"""What our own programs set before they import anything large."""

import atexit
import gc
import os


def start_lean() -> None:
    # Importing torch makes a great many lasting objects. The collector would search them again and
    # again as they come, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenMP's threads spin for milliseconds while they wait. When another program wants a core, as a
    # parallel experiment does, that makes training tens of times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
