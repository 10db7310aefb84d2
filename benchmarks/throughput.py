"""Training throughput with the paper's CMNIST settings: our loop against a plain DataLoader loop.

python benchmarks/throughput.py [FOLDER_WITH_MNIST]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from torch import nn

import plain
from cdro.data.prepare import prepare
from cdro.groups.groups import Groups
from cdro.models.backbone import lenet
from cdro.models.body import Body
from cdro.models.compute import Compute
from cdro.settings.resolve import resolve
from cdro.storage import save_arrays
from cdro.tables import aligned
from cdro.training import methods
from cdro.training.loop import Trainer

REPEATS = 3


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main(folder, root="data/raw"):
    params = {"dataset": "cmnist", "recipe": "paper", "data": {"root": root}, "dro": {"epochs": 1}}
    settings, backbone = resolve(params), lenet(frozen=False)
    compute = Compute.choose(settings.compute, backbone)
    index, truth = prepare(settings.data, backbone.geometry, folder / "images.npy")
    images, train = np.load(folder / "images.npy"), index.rows("train")
    groups = Groups.of(index, truth.attributes)
    data = plain.Images(images[train], index.labels[train], groups.ids[train])
    save_arrays(folder / "weights", {})

    def ours(robust):  # includes a pass over validation, which the plain loop is spared
        plan = methods.group_dro(index, groups) if robust else methods.erm(index)
        body = Body(backbone, folder / "weights")
        Trainer(body, nn.Linear(84, 5), images, plan, settings.dro, compute).run()

    def theirs(robust, workers):
        options = {"robust": robust, "workers": workers, "device": compute.device}
        list(plain.train(plain.lenet(5), data, settings.dro, **options))

    rows = [["images a second", "cdro", "plain", "plain, 2 workers", "ratio to the faster"]]
    for name, robust in (("ERM", False), ("Group DRO", True)):
        loops = [partial(ours, robust), partial(theirs, robust, 0), partial(theirs, robust, 2)]
        times = [[seconds(loop) for loop in loops] for _ in range(REPEATS)]
        rates = [len(train) / median(column) for column in zip(*times, strict=True)]
        rows.append([name, *(f"{r:,.0f}" for r in rates), f"{rates[0] / max(rates[1:]):.1f}x"])
    print(f"\n{compute}\n{aligned(rows)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
