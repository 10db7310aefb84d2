"""The time of each way in: DVC, the `cdro` command and Python."""

import subprocess
import sys
from statistics import median

import numpy as np
from ruamel.yaml import YAML

import cdro
import inputs
from projects import new_project, seconds_for, show, timed_run

WARM = """
import sys, time
sys.path.insert(0, "stages")
for _ in range(2):
    start = time.perf_counter()
    for stage in sys.argv[1:]:
        __import__(stage).main()
print(time.perf_counter() - start)
"""


def overhead(folder, given):
    """`dvc repro`, less the same stages in a process that has run them once already.

    Training is cut to 20 steps, which changes no overhead and keeps its noise out of the difference.
    """
    columns, yaml = {}, YAML()
    for turn in range(3):
        project = new_project(folder / str(turn))
        params = yaml.load(project / "params.yaml")
        params["erm"]["steps"] = params["dro"]["steps"] = 20
        yaml.dump(params, project / "params.yaml")
        whole, stages = timed_run(project)[1]["in all"], yaml.load(project / "dvc.yaml")["stages"]
        warm = subprocess.check_output([sys.executable, "-c", WARM, *stages], cwd=project)
        work = float(warm.split()[-1])
        columns[f"turn {turn + 1}"] = {
            "dvc repro": whole,
            "the work": work,
            "overhead": whole - work,
        }
    show("The default, seconds", columns)


def main(folder, given):
    files = list(np.load(inputs.photographs(folder, given.photographs, 10_000))["images"])
    own = inputs.patterns(folder, 1000, classes=4, values=2, side=256, suffix=".jpg")
    projects = {"LeNet": new_project(folder / "a"), "DINOv2": new_project(folder / "b", *own)}
    show("Stage, seconds", {name: timed_run(project)[1] for name, project in projects.items()})
    show("Seconds", {name: _uses(project, files) for name, project in projects.items()})
    sizes = (2_000, 20_000, 200_000)
    show("GroupLabeller, seconds", {f"{count:,} x 384": _labelling(count) for count in sizes})


def _uses(project, files):
    def command(*words):
        options = {"cwd": project, "check": True, "stdout": subprocess.DEVNULL}
        return seconds_for(lambda: subprocess.run(words, **options))

    (project / "new").mkdir()
    for number, file in enumerate(files):
        (project / f"new/{number}.jpg").symlink_to(file)
    model = cdro.load(project / "artifacts/model")
    return {
        "dvc repro, nothing to do": command("dvc", "repro"),
        "dvc exp run -S seed=1": timed_run(project, "seed=1")[1]["in all"],
        "cdro compare": command("cdro", "compare"),
        "cdro export": command("cdro", "export"),
        "cdro predict, 1 image": command("cdro", "predict", files[0]),
        f"cdro predict, {len(files):,}": command("cdro", "predict", "new"),
        "cdro.load, with imports": command(sys.executable, "-c", "import cdro; cdro.load()"),
        "predict, 1 image": median(seconds_for(lambda: model.predict(files[0])) for _ in range(5)),
        "predict, 500": seconds_for(lambda: model.predict(files[:500])),
    }


def _labelling(count):
    rng, labeller = np.random.default_rng(0), cdro.GroupLabeller()
    y, X = rng.integers(2, size=count), rng.normal(3, 1, (count, 384)).astype(np.float32)
    X[:, :8] += 3 * (y ^ (rng.random(count) < 0.05))[:, None]
    concepts = {v: rng.normal(3, 1, (50, 384)) + 3 * v * (np.arange(384) < 8) for v in (0, 1)}
    return {
        "fit": seconds_for(lambda: labeller.fit(X, y, concepts)),
        "predict": seconds_for(lambda: labeller.predict(X, y)),
    }
