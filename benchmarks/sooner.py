"""From Waterbirds' raw files to a graded model, beside DFR with the same backbone and cores.

Each is a new process, and cdro has an empty cache. Both choose on val, DFR by its true groups.
"""

import json
from statistics import median
from time import perf_counter

import numpy as np

import cdro
import inputs
from cdro.encoders.compute import has_fast_bfloat16
from cdro.groups.groups import Groups
from projects import command, show
from worker import Worker


def main(folder, given):
    data = cdro.read(given.photographs.resolve(), settings={"dataset": "waterbirds"})
    index, file = data.index, str(folder / "birds.npz")
    groups = Groups.of(index, data.truth.attributes).ids
    np.savez(
        file, images=data.images.files, labels=index.labels, groups=groups, splits=index.splits
    )

    def ours(seed):
        words = [
            "cdro",
            "fit",
            given.photographs,
            "--concepts",
            given.concepts,
            "-Sdataset=waterbirds",
        ]
        with inputs.empty_cache():
            command(None, *words, f"-Sseed={seed}", "--out", out := folder / str(seed))
        return json.loads((out / "metrics.json").read_text())["worst_group"]

    def dfr(seed):
        with Worker(given.peers) as worker:
            return worker("rival_encoders.dfr", file, seed, autocast=has_fast_bfloat16("cpu"))

    found = {"cdro": [], "DFR": []}
    for seed in range(given.turns):
        for runs, route in zip(found.values(), (ours, dfr), strict=True):
            start = perf_counter()
            runs.append((100 * route(seed), perf_counter() - start))
    columns = {}
    for name, runs in found.items():
        worst, seconds = zip(*runs, strict=True)
        columns[name] = {"worst group": np.mean(worst), "seconds": median(seconds)}
        columns[name] |= {"fastest": min(seconds), "slowest": max(seconds)}
    show("Waterbirds", columns)
