"""What users wait for, beside release 0.1.0 on the same machine. The two take turns."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import inputs
from cdro.config.params import read_yaml
from cdro.data.listing import find_images
from projects import command, new_project, show, timed_run

RELEASED, NAMES = "80da96b", ("0.1.0", "cdro")
PREDICT = """
import sys, time, statistics, cdro
model, files = cdro.load(), sys.argv[2:]
def seconds():
    start = time.perf_counter()
    model.predict(files)
    return time.perf_counter() - start
model.predict(files[:40])
print(statistics.median(seconds() for _ in range(int(sys.argv[1]))))
"""
WARM = """
import runpy, sys, time
sys.path.insert(0, sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    for name in sys.argv[2:]:
        runpy.run_path(f"{sys.argv[1]}/{name}.py", run_name="__main__")
print(time.perf_counter() - start)
"""


@contextmanager
def using(name, folder):
    """The programs that start meanwhile are of that release. Gives the folder of its stages."""
    checkout = Path(__file__).parents[1]
    if name == "0.1.0":
        command(checkout, "git", "archive", f"--output={folder}/old.tar", RELEASED)
        shutil.unpack_archive(folder / "old.tar", checkout := folder / "old", filter="data")
    with patch.dict(os.environ, PYTHONPATH=str(checkout / "stages")):
        yield checkout / "stages"


def compare(title, folder, measure, turns):
    """`measure` gives figures by name. Medians are shown, with the range of the turns' ratios."""
    found = {name: [] for name in NAMES}
    for turn in range(turns):
        for name in NAMES:
            with using(name, folder) as stages, inputs.empty_cache():
                found[name].append(measure(folder / f"{name} {turn}", stages))
    old, new = ({key: median(t[key] for t in found[n]) for key in found[n][0]} for n in NAMES)
    ratios = {key: [a[key] / b[key] for a, b in zip(*found.values(), strict=True)] for key in new}
    columns = dict(zip(NAMES, (old, new), strict=True))
    for head, summary in {"ratio": median, "lowest": min, "highest": max}.items():
        columns[head] = {key: summary(own) for key, own in ratios.items()}
    show(title, columns)


def printed(project, script, *arguments):
    words = [sys.executable, "-c", script, *map(str, arguments)]
    return float(subprocess.check_output(words, cwd=project).split()[-1])


def waterbirds(folder, given):
    files = find_images(given.photographs.resolve())[::10][:1000]
    settings = {"data.root": given.photographs, "concepts.folder": given.concepts}
    settings = [
        "dataset=waterbirds",
        *(f"{key}={path.resolve()}" for key, path in settings.items()),
    ]

    def measure(project, stages):
        metrics, seconds = timed_run(new_project(project), *settings)
        one = [command(project, "cdro", "predict", files[0]) for _ in range(6)]
        return {
            "raw files to the report": seconds["in all"],
            "its encode_images": seconds["encode_images"],
            "its worst group, %": 100 * metrics["worst_group"],
            "another seed": timed_run(project, "seed=1")[1]["in all"],
            "another method": timed_run(project, "method=reweight")[1]["in all"],
            "cdro predict, 1 image, first": one[0],
            "cdro predict, 1 image": median(one[1:]),
            "predict, 1 image, ms": 1000 * printed(project, PREDICT, 21, files[0]),
            "predict, 1,000 images": printed(project, PREDICT, 1, *files),
        }

    compare("Waterbirds, seconds", folder, measure, given.turns)


def small(folder, given):
    own = inputs.patterns(folder, 1000, classes=4, values=2, side=256, suffix=".jpg")

    def measure(project, stages):
        runs = {"first run": [], "another seed": ["seed=1"], "another method": ["method=reweight"]}
        new_project(project, *own)
        return {name: timed_run(project, *run)[1]["in all"] for name, run in runs.items()}

    compare("1,000 images, seconds", folder, measure, given.turns)


def start_up(folder, given):
    """A first run, less the same stages in a process that has run them once already.

    Training is cut to 20 steps, which changes no overhead and keeps its noise out of the difference.
    """

    def measure(project, stages):
        tried = timed_run(new_project(Path(f"{project} exp")), "erm.steps=20", "dro.steps=20")[1]
        shutil.copy(f"{project} exp/params.yaml", new_project(project))
        whole = timed_run(project)[1]["in all"]
        own = project / "stages" if (project / "stages").exists() else stages
        work = printed(project, WARM, own, *read_yaml(project / "dvc.yaml")["stages"])
        return {
            "dvc repro": whole,
            "the work": work,
            "start-up and DVC": whole - work,
            "the same, with dvc exp run": tried["in all"] - work,
        }

    compare("The default run, seconds", folder, measure, given.turns)


def large(folder, given):
    own = inputs.patterns(folder, 200_000, classes=100, values=10, side=8, suffix=".bmp")

    def measure(project, stages):
        settings = ["model.backbone=lenet", "erm.steps=200", "dro.steps=200"]
        seconds = timed_run(new_project(project, *own), *settings)[1]
        return {name: seconds[name] for name in ("in all", "peak GB")}

    compare("200,000 images, seconds", folder, measure, given.turns)
