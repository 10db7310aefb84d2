"""Time to a given worst-group accuracy on full CMNIST, through DVC from raw files.

The tuned recipe runs at growing budgets, each in a new project, until it has passed the paper's
recipe and a peer. The peer has the true groups, and its time leaves out painting the digits.
"""

import json
import re
import subprocess
import time
from argparse import ArgumentParser
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
from cdro.cli.init import init
from cdro.tables import aligned, percent
from worker import Worker


def timed_run(folder, *settings):
    """The metrics, and the seconds that each stage took."""
    command = ["dvc", "exp", "run", *(f"--set-param={setting}" for setting in settings)]
    marks = [("dvc", time.perf_counter())]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout:
            if stage := re.match(r"Running stage '(\w+)'", line):
                marks.append((stage[1], time.perf_counter()))
    marks.append(("", time.perf_counter()))
    seconds = {name: end - start for (name, start), (_, end) in pairwise(marks)}
    return json.loads((folder / "artifacts/metrics.json").read_text()), seconds


def main(folder, mnist, peers):
    data = ["dataset=cmnist", *([f"data.root={mnist.resolve()}"] if mnist else [])]
    table = [["", "worst group", "train_erm, s", "both trainings, s", "in all, s"]]

    def add(name, *settings):
        init(project := folder / str(len(table)), None, None, None, [], None)
        metrics, seconds = timed_run(project, *data, *settings)
        times = (
            seconds["train_erm"],
            seconds["train_erm"] + seconds["train_dro"],
            sum(seconds.values()),
        )
        table.append([name, percent(metrics["worst_group"]), *(f"{t:.0f}" for t in times)])
        print(name, metrics)
        return metrics["worst_group"]

    target, digits = add("recipe=paper", "recipe=paper"), inputs.digits(folder, mnist or "data/raw")
    erm = Worker()("worker.best_accuracy", digits, inputs.SGD, "plain", 5, robust=False)
    table.append(["plain loop, ERM", percent(erm[0]), f"{erm[2]:.0f}", "", ""])
    if peers:
        best, seconds, _ = Worker(peers)("worker.best_accuracy", digits, inputs.SGD, "wilds", 20)
        table.append(["WILDS, to its best epoch", percent(best), "", "", f"{seconds:.0f}"])
        target = max(target, best)
    for steps in (150, 400, 1000, 2000):
        if add(f"tuned, {steps} steps", f"erm.steps={steps}", f"dro.steps={steps}") > target:
            break
    print(f"\n{aligned(table)}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, help="its folder (default: download)")
    parser.add_argument("--peers", help="the python of an environment with WILDS")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
