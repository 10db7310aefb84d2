"""Images a second, for cdro and its rivals on the same model, batch size and data.

They take turns, so that a busy spell slows all alike, and the first turn is a warm-up.
"""

import os
from collections import defaultdict
from itertools import product
from statistics import median

import inputs
from cdro.encoders.compute import choose_device, has_fast_bfloat16
from projects import show
from worker import Worker

WORKERS = min(os.cpu_count(), 8)
DEFAULT = {"default": True}


def contest(title, file, settings, entries, turns, peers=None, apart=False):
    """`entries` has each contestant's function and options. Those in `ours` are not rivals.

    With `apart`, each finishes and gives back its memory before the next starts.
    """
    rates = defaultdict(list)
    for heat in ([entry] for entry in entries.items()) if apart else [entries.items()]:
        with Worker() as ours, Worker(peers) as theirs:
            for _ in range(1 + turns):
                for name, (function, options) in heat:
                    worker = ours if function.startswith("ours") else theirs
                    rates[name].append(worker(function, file, settings, **options))
    rates = {name: median(found[1:]) for name, found in rates.items()}
    fastest = max(rates[name] for name, (function, _) in entries.items() if "ours" not in function)
    bases = {"images a second": 1, "to the fastest rival": fastest, "to bare": rates["bare model"]}
    show(
        title, {head: {n: rate / base for n, rate in rates.items()} for head, base in bases.items()}
    )


def training(peers=None, robust=True):
    plain = {"trainer": "plain", "robust": robust}
    entries = {
        "cdro": ("ours.training", {"robust": robust}),
        "bare model": ("ours.bare_training", {}),
        "plain loop": ("worker.training", plain),
        f"plain loop, {WORKERS} workers": ("worker.training", plain | {"workers": WORKERS}),
    }
    named = {"SpuCo": "spuco", "WILDS": "wilds"} if peers else {}
    return entries | {name: ("worker.training", {"trainer": t}) for name, t in named.items()}


def prediction():
    return {
        "cdro, predictions": ("ours.prediction", {}),
        "cdro, features": ("ours.features", {}),
        "bare model": ("ours.bare_prediction", {}),
        "plain loop": ("worker.prediction", {}),
        f"plain loop, {WORKERS} workers": ("worker.prediction", {"workers": WORKERS}),
    } | at_equal_precision("ours.prediction")


def at_equal_precision(function):
    """The rivals work in float32. Without fast bfloat16, so does cdro."""
    differs = has_fast_bfloat16(choose_device("auto"))
    return {"cdro, float32": (function, {"precision": "float32"})} if differs else {}


def lenet(folder, given):
    digits = inputs.digits(folder, given.mnist, 9600)
    contest("LeNet, ERM", digits, inputs.SGD, training(robust=False), 5)
    contest("LeNet, Group DRO", digits, inputs.SGD, training(given.peers), 5, given.peers)


def resnet(folder, given, batch_size, steps):
    photos = inputs.photographs(folder, given.photographs, batch_size * steps)
    entries = training(given.peers) | at_equal_precision("ours.training")
    title, settings = f"ResNet-50, batches of {batch_size}", inputs.SGD | {"batch_size": batch_size}
    contest(title, photos, settings, entries, given.turns, given.peers, apart=batch_size > 32)


def encoder(folder, given):
    """The default backbone from JPEG files. Each rival has the settings that suit it best."""
    photos = inputs.photographs(folder, given.photographs, 320)
    entries = {"cdro": ("ours.features", DEFAULT), "bare model": ("ours.bare_prediction", DEFAULT)}
    halve = has_fast_bfloat16(choose_device("auto"))  # elsewhere, bfloat16 would slow them
    for library, size, workers in product(("transformers", "timm"), (8, 32), (0, WORKERS)):
        options = {"library": library, "batch_size": size, "workers": workers, "autocast": halve}
        entries[f"{library}, {size}, {workers} workers"] = "rival_encoders.loop", options
    if halve:
        entries["transformers, float32"] = "rival_encoders.loop", {"autocast": False}
        for library in ("transformers", "timm"):
            options = {"library": library, "autocast": False, "cast": True}
            entries[f"{library}, cast"] = "rival_encoders.loop", options
    if given.peers:
        options = {"batch_size": 8, "workers": 0, "autocast": halve}
        entries["FiftyOne"] = "rival_encoders.fiftyone", options
    contest("DINOv2-small, from JPEG files", photos, {}, entries, given.turns, given.peers)


def jpeg(folder, given):
    """On a CPU cdro cuts its own small batches, so the plain loop is given those too."""
    photos = inputs.photographs(folder, given.photographs, 160)
    small = {"plain loop, batches of 5": ("worker.prediction", {"batch_size": 5})}
    contest("ResNet-50, from JPEG files", photos, inputs.SGD, prediction() | small, 3)
