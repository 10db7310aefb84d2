"""Training throughput with the paper's CMNIST settings: our loop against a plain DataLoader loop.

python benchmarks/throughput.py [FOLDER_WITH_MNIST]

Each loop has a process of its own. They take short turns, so that a busy spell slows all alike.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
from torch import nn

import plain
from cdro.data.prepare import prepare
from cdro.groups.groups import Groups
from cdro.models.backbone import lenet
from cdro.models.body import Body
from cdro.models.compute import Compute, tune_process
from cdro.settings.resolve import resolve
from cdro.storage import save_arrays
from cdro.tables import aligned
from cdro.training.loop import Trainer
from cdro.training.plan import Plan, even_odds

TURNS, IMAGES_A_TURN = 7, 9600
WORKERS = {"plain": 0, "plain, 2 workers": 2}


def rate(loop, folder, settings, plan):
    """Images a second over one pass through the plan's rows."""
    backbone, images = lenet(), np.load(folder / "images.npy")
    compute = Compute.choose(settings.compute, backbone)
    data = plain.Images(images[plan.rows], plan.labels[plan.rows], plan.groups.ids[plan.rows])
    start = time.perf_counter()
    if loop == "cdro":
        tune_process()
        body = Body(backbone, folder / "weights")
        Trainer(body, nn.Linear(84, 5), images, plan, settings.dro, compute).run()
    else:
        options = {"robust": plan.robust, "workers": WORKERS[loop], "device": compute.device}
        list(plain.train(plain.lenet(5), data, settings.dro, **options))
    return len(plan.rows) / (time.perf_counter() - start)


def main(folder, root="data/raw"):
    params = {"dataset": "cmnist", "recipe": "paper", "data": {"root": root}, "dro": {"epochs": 1}}
    settings = resolve(params)
    index, truth = prepare(settings.data, lenet().geometry, folder / "images.npy")
    save_arrays(folder / "weights", {})
    groups, rows = Groups.of(index, truth.attributes), index.rows("train")[:IMAGES_A_TURN]
    erm = Plan(index.labels, rows, index.rows("val")[:32], groups)
    plans = {"ERM": erm, "Group DRO": replace(erm, odds=even_odds(groups, rows), robust=True)}

    pools = {loop: ProcessPoolExecutor(1, get_context("spawn")) for loop in ("cdro", *WORKERS)}
    table = [["images a second", *pools, "ratio to the faster"]]
    for name, plan in plans.items():
        turns = [
            [
                pool.submit(rate, loop, folder, settings, plan).result()
                for loop, pool in pools.items()
            ]
            for _ in range(TURNS)
        ]
        rates = [median(column) for column in zip(*turns, strict=True)]
        table.append([name, *(f"{r:,.0f}" for r in rates), f"{rates[0] / max(rates[1:]):.1f}x"])
    print(f"\n{aligned(table)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
