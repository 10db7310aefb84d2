"""Timing projects from outside, as users drive them."""

import json
import os
import re
import subprocess
import time
from itertools import pairwise

from cdro.core.text import aligned


def command(folder, *words):
    """The seconds that a program takes, from its start to its end."""
    options = {"cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
    return seconds_for(lambda: subprocess.run(words, **options))


def new_project(folder, data=None, concepts=None, settings=()):
    own = [f"--data={data}", f"--concepts={concepts}"] if data else []
    command(None, "cdro", "init", folder, *own, *(f"-S{setting}" for setting in settings))
    return folder


def timed_run(project, *settings):
    """The metrics, and the seconds that each stage took. With no settings, it is `dvc repro`."""
    words = ["exp", "run", *(f"--set-param={s}" for s in settings)] if settings else ["repro"]
    marks = [("dvc", time.perf_counter())]
    with subprocess.Popen(["dvc", *words], cwd=project, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout:
            if stage := re.match(r"Running stage '(\w+)'", line):
                marks.append((stage[1], time.perf_counter()))
        _, status, usage = os.wait4(dvc.pid, 0)
    assert status == 0
    marks.append(("", time.perf_counter()))
    seconds = {name: end - start for (name, start), (_, end) in pairwise(marks)}
    metrics = json.loads((project / "artifacts/metrics.json").read_text())
    return metrics, seconds | {"in all": sum(seconds.values()), "peak GB": usage.ru_maxrss / 1e6}


def seconds_for(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def show(title, columns):
    """`columns` has, under each heading, the figure of each row."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[n, *(_cell(c[n]) if n in c else "" for c in columns.values())] for n in names]
    print(f"\n{aligned([[title, *columns], *rows])}", flush=True)


def _cell(figure):
    return f"{figure:,}" if isinstance(figure, int) else f"{figure:,.2f}"
