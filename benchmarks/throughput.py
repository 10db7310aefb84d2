"""Images a second, for cdro and its rivals on the same model, batch size and data.

They take short turns, so that a busy spell slows all alike, and the first turn is a warm-up.
"""

import os
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import inputs
from cdro.tables import aligned
from worker import Worker

PARTS = ("lenet", "resnet", "predict")
WORKERS = min(os.cpu_count(), 8)


def contest(title, file, settings, entries, turns, peers=None):
    """`entries` has each contestant's function and options. Those in `ours` are not rivals."""
    workers = {"ours": Worker(), "worker": Worker(peers) if peers else Worker()}
    rates = defaultdict(list)
    for _ in range(1 + turns):
        for name, (function, options) in entries.items():
            rates[name].append(workers[function.split(".")[0]](function, file, settings, **options))
    rates = {name: median(found[1:]) for name, found in rates.items()}
    fastest = max(rates[name] for name, (function, _) in entries.items() if "ours" not in function)
    rows = [[name, f"{rate:,.1f}", f"{rate / fastest:.2f}x"] for name, rate in rates.items()]
    print(f"\n{aligned([[title, 'images a second', 'to the fastest rival'], *rows])}", flush=True)
    for worker in workers.values():
        worker.process.communicate()


def training(peers=None, robust=True):
    plain = {"trainer": "plain", "robust": robust}
    entries = {
        "cdro": ("ours.training", {"robust": robust}),
        "bare network": ("ours.bare", {"learns": True}),
        "plain loop": ("worker.training", plain),
        f"plain loop, {WORKERS} workers": ("worker.training", plain | {"workers": WORKERS}),
    }
    named = {"SpuCo": "spuco", "WILDS": "wilds"} if peers else {}
    return entries | {name: ("worker.training", {"trainer": t}) for name, t in named.items()}


def prediction():
    return {
        "cdro": ("ours.prediction", {}),
        "cdro, float32": ("ours.prediction", {"precision": "float32"}),
        "bare network": ("ours.bare", {"learns": False}),
        "plain loop": ("worker.prediction", {}),
        f"plain loop, {WORKERS} workers": ("worker.prediction", {"workers": WORKERS}),
    }


def main(folder, parts, mnist, photographs, peers):
    if "lenet" in parts:
        digits = inputs.digits(folder, mnist, 6400)
        contest("LeNet, ERM", digits, inputs.SGD, training(robust=False), 5)
        contest("LeNet, Group DRO", digits, inputs.SGD, training(peers), 5, peers)
    photos, small = inputs.photographs(folder, photographs, 40), inputs.SGD | {"batch_size": 20}
    if "resnet" in parts:
        entries = training(peers) | {"cdro, float32": ("ours.training", {"precision": "float32"})}
        contest("ResNet-50, Group DRO", photos, small, entries, 1, peers)
    if "predict" in parts:
        contest("ResNet-50, from JPEG files", photos, small, prediction(), 3)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--mnist", default="data/raw", help="its folder (default: download)")
    parser.add_argument("--photographs", type=Path, help="Waterbirds' folder (default: made-up)")
    parser.add_argument("--peers", help="the python of an environment with SpuCo and WILDS")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
