"""Time and memory at 20,000 and 200,000 small images, with 100 classes and 1,000 groups."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageColor

from cdro.cli.init import init
from cdro.tables import aligned
from sooner import timed_run

CLASSES, VALUES = 100, 10
COLOURS = np.array([ImageColor.getrgb(f"hsv({360 * v // VALUES},80%,90%)") for v in range(VALUES)])


def write(path, pattern, value, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    shade = (pattern + rng.normal(0, 0.1, pattern.shape)).clip(0, 1)
    Image.fromarray((shade[..., None] * COLOURS[value]).astype(np.uint8)).save(path)


def measure(folder, count):
    """A class is a pattern, and nine in ten of its images have its own colour."""
    rng = np.random.default_rng(0)
    patterns = rng.random((CLASSES, 8, 8))
    for number in range(count):
        label = number % CLASSES
        value = label % VALUES if rng.random() < 0.9 else rng.integers(VALUES)
        write(folder / f"images/{label}/{number}.bmp", patterns[label], value, rng)
    for number in range(20 * VALUES):
        value = number % VALUES
        write(folder / f"concepts/colour/{value}/{number}.bmp", rng.random((8, 8)), value, rng)
    init(folder / "project", folder / "images", None, folder / "concepts", [], "lenet")
    seconds = timed_run(folder / "project", "erm.steps=200", "dro.steps=200")[1]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    return seconds | {"in all": sum(seconds.values()), "peak memory, GB": peak}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        small, large = (measure(Path(scratch, str(count)), count) for count in (20_000, 200_000))
    rows = [[name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small]
    print(f"\n{aligned([['seconds', '20,000', '200,000'], *rows])}")
