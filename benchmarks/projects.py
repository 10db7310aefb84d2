"""Timing projects from outside, as users drive them."""

import json
import re
import subprocess
import time
from itertools import pairwise

from cdro.cli.init import init
from cdro.storage.csv_output import aligned


def new_project(folder, data=None, concepts=None, backbone=None):
    init(folder, data, None, concepts, [], backbone)
    return folder


def timed_run(project, *settings):
    """The metrics, and the seconds that each stage took. With no settings, it is `dvc repro`."""
    words = ["exp", "run", *(f"--set-param={s}" for s in settings)] if settings else ["repro"]
    marks = [("dvc", time.perf_counter())]
    with subprocess.Popen(["dvc", *words], cwd=project, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout:
            if stage := re.match(r"Running stage '(\w+)'", line):
                marks.append((stage[1], time.perf_counter()))
    assert dvc.returncode == 0
    marks.append(("", time.perf_counter()))
    seconds = {name: end - start for (name, start), (_, end) in pairwise(marks)}
    metrics = json.loads((project / "artifacts/metrics.json").read_text())
    return metrics, seconds | {"in all": sum(seconds.values())}


def seconds_for(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def show(title, columns):
    """`columns` has, under each heading, the figure of each row."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[n, *(f"{c[n]:,.2f}" if n in c else "" for c in columns.values())] for n in names]
    print(f"\n{aligned([[title, *columns], *rows])}", flush=True)
