"""The time of each way in: DVC, the `cdro` command and Python."""

import sys
from functools import partial
from statistics import median

import numpy as np

import cdro
import inputs
from projects import command, new_project, seconds_for, show, timed_run

LOAD = "import sys, cdro; cdro.load().predict(sys.argv[1])"


def main(folder, given):
    files = list(np.load(inputs.photographs(folder, given.photographs, 10_000))["images"])
    own = inputs.patterns(folder, 1000, classes=4, values=2, side=256, suffix=".jpg")
    projects = {"LeNet": new_project(folder / "a"), "DINOv2": new_project(folder / "b", *own)}
    show("Stage, seconds", {name: timed_run(project)[1] for name, project in projects.items()})
    show("Seconds", {name: _uses(project, files) for name, project in projects.items()})
    sizes = (2_000, 20_000, 200_000)
    show("GroupLabeller, seconds", {f"{count:,} x 384": _labelling(count) for count in sizes})


def _uses(project, files):
    (project / "new").mkdir()
    for number, file in enumerate(files):
        (project / f"new/{number}.jpg").symlink_to(file)
    model, run = cdro.load(project / "artifacts/model"), partial(command, project)
    return {
        "dvc repro, nothing to do": run("dvc", "repro"),
        "dvc exp run -S seed=1": timed_run(project, "seed=1")[1]["in all"],
        "cdro compare": run("cdro", "compare"),
        "cdro export": run("cdro", "export"),
        "cdro predict, 1 image": run("cdro", "predict", files[0]),
        f"cdro predict, {len(files):,}": run("cdro", "predict", "new"),
        "cdro.load and predict, with imports": run(sys.executable, "-c", LOAD, files[0]),
        "predict, 1 image": median(seconds_for(lambda: model.predict(files[0])) for _ in range(5)),
        "predict, 500": seconds_for(lambda: model.predict(files[:500])),
    }


def _labelling(count):
    (X, y, concepts), labeller = inputs.embeddings(count), cdro.GroupLabeller()
    return {
        "fit": seconds_for(lambda: labeller.fit(X, y, concepts)),
        "predict": seconds_for(lambda: labeller.predict(X, y)),
    }
