"""`cdro.fit` on an empty cache, and what each way in costs once the features are there.

Every figure is that of a new process, start-up included.
"""

import json
import shutil
import sys

import numpy as np

import inputs
from cdro.config.resolve import resolve
from cdro.encoders.fetch import fetch_backbone
from cdro.storage.cache import open_cache
from projects import command, new_project, show

PHOTOGRAPHS, ADDED, EMBEDDINGS = 2000, 50, (2_000, 200_000)
ON_IMAGES = "import cdro; cdro.fit('images', concepts='concepts', settings=dict(seed={}))"
ON_EMBEDDINGS = """
import numpy, cdro
X, y, *values = numpy.load("embeddings.npz").values()
cdro.fit(X, y, concepts={"shift": dict(enumerate(values))})
"""


def main(folder, given):
    files = np.load(inputs.photographs(folder, given.photographs, PHOTOGRAPHS + ADDED))["images"]
    images, concepts = inputs.patterns(folder, 0, classes=2, values=2, side=256, suffix=".jpg")
    fetch_backbone(resolve({"dataset": "custom"}).model)  # downloads it, and caches nothing of ours
    seconds, encoded = {}, {}

    def add(numbers):
        for number in numbers:
            (images / str(number % 2)).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(files[number], images / f"{number % 2}/{number}.jpg")

    def measure(name, *words, place=folder):
        before = _images_in_cache()
        seconds[name] = command(place, *words)
        encoded[name] = _images_in_cache() - before

    add(range(len(files) - ADDED))
    measure("cdro.fit, first", sys.executable, "-c", ON_IMAGES.format(0))
    measure("cdro.fit, another seed", sys.executable, "-c", ON_IMAGES.format(1))
    add(range(len(files) - ADDED, len(files)))
    measure(f"cdro.fit, {ADDED} more images", sys.executable, "-c", ON_IMAGES.format(0))
    measure("cdro inspect", "cdro", "inspect", images)
    measure("cdro fit", "cdro", "fit", images, "--concepts", concepts, "--out", "result")
    project = new_project(folder / "project", images, concepts)
    measure("a new project's dvc repro", "dvc", "repro", place=project)
    ratios = {name: taken / seconds["cdro.fit, first"] for name, taken in seconds.items()}
    columns = {"seconds": seconds, "to the first": ratios, "images encoded": encoded}
    show(f"{len(files) - ADDED:,} photographs", columns)
    if json.loads((folder / "result/metrics.json").read_text())["concepts"] != "shown":
        print("The images do not show the made-up concept, so no robust model was trained.")
    on_embeddings = {f"{count:,} x 384": _fit(folder, count) for count in EMBEDDINGS}
    show("cdro.fit on embeddings", {"seconds": on_embeddings})


def _images_in_cache():
    """The concepts' pictures count too. An image's key has two parts, and a backbone's has one."""
    with open_cache() as cache:
        return sum(" " in key for key in cache)


def _fit(folder, count):
    X, y, values = inputs.embeddings(count)
    np.savez(folder / "embeddings.npz", X, y, *values.values())
    return command(folder, sys.executable, "-c", ON_EMBEDDINGS)
