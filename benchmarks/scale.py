"""Time and memory at 20,000 and 200,000 small images, with 100 classes and 1,000 groups."""

import resource
from pathlib import Path

import inputs
from projects import new_project, show, timed_run
from worker import Worker


def measure(project):
    seconds = timed_run(Path(project), "erm.steps=200", "dro.steps=200")[1]
    return seconds | {
        "peak memory, GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    }


def main(folder, given):
    columns = {}
    for count in (20_000, 200_000):
        own = inputs.patterns(
            folder / str(count), count, classes=100, values=10, side=8, suffix=".bmp"
        )
        project = new_project(folder / f"{count}/project", *own, ["model.backbone=lenet"])
        with Worker() as worker:  # whose children are this run's alone
            columns[f"{count:,}"] = worker("scale.measure", str(project))
    show("Stage, seconds", columns)
