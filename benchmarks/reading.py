"""Reading 20,000 and 200,000 small images, beside the `prepare` stage of release 0.1.0."""

import resource
import shutil
import sys
from pathlib import Path

import inputs
from projects import command, show
from worker import Worker

RELEASED = "80da96b"
OLD = "import sys; sys.path.insert(0, 'old/stages'); from cdro.cli.main import main; main()"


def measure(place, *words):
    seconds = command(place, *words)
    return {"seconds": seconds, "GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}


def main(folder, given):
    command(Path(__file__).parents[1], "git", "archive", f"--output={folder}/old.tar", RELEASED)
    shutil.unpack_archive(folder / "old.tar", folder / "old", filter="data")
    columns = {}
    for count in (20_000, 200_000):
        images, concepts = inputs.patterns(folder / str(count), count, 100, 10, 32, ".jpg")
        old, options = folder / f"{count}/old", [f"--data={images}", f"--concepts={concepts}"]
        command(folder, sys.executable, "-c", OLD, "init", old, "--backbone=lenet", *options)
        for stage in ("configure", "fetch_backbone"):
            command(old, sys.executable, f"stages/{stage}.py")
        runs = {"0.1.0": [old, sys.executable, "stages/prepare.py"]}
        runs["cdro inspect"] = [folder, "cdro", "inspect", images]
        for name, words in runs.items():
            with Worker() as worker:  # whose children are this run's alone
                columns[f"{name}, {count:,}"] = worker("reading.measure", *map(str, words))
    show("Reading", columns)
