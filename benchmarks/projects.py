"""Timing projects from outside, as users drive them."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from threading import Event, Thread

import psutil

from cdro.core.text import aligned


def command(folder, *words):
    """The seconds that a program takes, from its start to its end."""
    options = {"cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
    return seconds_for(lambda: subprocess.run(words, **options))


@contextmanager
def peak_memory():
    """Gives a list, which gains the peak of each other process in this group, in GB.

    Stages are forked from a server that nobody waits for, so `getrusage` would miss them.
    """
    peaks, done = [0], Event()

    def watch():
        while not done.wait(0.1):
            for pid in set(psutil.pids()) - {os.getpid()}:
                with suppress(OSError, TypeError):  # it has ended
                    if os.getpgid(pid) == os.getpgrp():
                        status = Path(f"/proc/{pid}/status").read_text()
                        peaks.append(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1e6)

    Thread(target=watch, daemon=True).start()
    yield peaks
    done.set()


def new_project(folder, data=None, concepts=None, settings=()):
    own = [f"--data={data}", f"--concepts={concepts}"] if data else []
    command(None, "cdro", "init", folder, *own, *(f"-S{setting}" for setting in settings))
    return folder


def timed_run(project, *settings):
    """The metrics, and the seconds that each stage took. With no settings, it is `dvc repro`."""
    words = ["exp", "run", *(f"--set-param={s}" for s in settings)] if settings else ["repro"]
    marks = [("dvc", time.perf_counter())]
    options = {"cwd": project, "stdout": subprocess.PIPE, "text": True}
    with peak_memory() as peak, subprocess.Popen(["dvc", *words], **options) as dvc:
        for line in dvc.stdout:
            if stage := re.match(r"Running stage '(\w+)'", line):
                marks.append((stage[1], time.perf_counter()))
    assert dvc.returncode == 0
    marks.append(("", time.perf_counter()))
    seconds = {name: end - start for (name, start), (_, end) in pairwise(marks)}
    metrics = json.loads((project / "artifacts/metrics.json").read_text())
    return metrics, seconds | {"in all": sum(seconds.values()), "peak GB": max(peak)}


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
