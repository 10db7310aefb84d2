"""Check a GPU's path against the CPU's, and time it. This needs neither DVC nor diffusers.

With Waterbirds' folder and its concepts', it also fits that: frozen, and fine-tuning ResNet-50.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

import cdro
import inputs
import ours
import throughput
from cdro.encoders.compute import choose_device
from cdro.training.heads import Head
from cdro.training.model import Model
from projects import show

RESNET = {"model.backbone": "resnet50", "model.frozen": False}
FITS = {"frozen DINOv2-small": {}, "fine-tuned ResNet-50": RESNET}


def trained(file, device, **settings):
    trainer = ours.trainer(file, inputs.SGD | settings, device=device, precision="float32")
    trainer.run()
    return trainer


def check(folder):
    rng = np.random.default_rng(0)
    groups, images = rng.integers(4, size=250), rng.integers(256, size=(250, 32, 32, 3), dtype="u1")
    np.savez(file := folder / "check.npz", images=images, labels=groups // 2, groups=groups)
    trainers = [trained(file, device, lr=0.05) for device in ("cpu", "auto")]
    backbones = [trainer.body.as_backbone() for trainer in trainers]
    torch.testing.assert_close(*(b.weights for b in backbones), atol=1e-3, rtol=1e-2)
    print(f"Training on {choose_device('auto')} gives the CPU's weights.")

    head = Head(*(part.numpy(force=True) for part in trainers[1].head.parameters()))
    Model(["a", "b"], backbones[1], head, "float32").save(folder / "trained")
    pictures, devices = list(map(Image.fromarray, images)), ("cpu", "auto")
    answers = (cdro.load(folder / "trained", device).predict_proba(pictures) for device in devices)
    np.testing.assert_allclose(*answers, atol=1e-5)
    print("The model trained there loads on the CPU, and predicts the same on both.")

    photos, weights = inputs.photographs(folder, None, 70), []
    for fewest_steps in (1, 1, 1000):
        with patch("cdro.training.loop.REPLAYED", fewest_steps):
            weights.append(trained(photos, "auto", batch_size=8).body.as_backbone().weights)
    for other in weights[1:]:
        torch.testing.assert_close(weights[0], other, atol=0, rtol=0)
    print("ResNet-50 trains to the same bits every time, with its steps replayed or not.")


def speed(folder, root=None, count=5120):
    photos = inputs.photographs(folder, root, count)
    entries = throughput.training() | throughput.at_equal_precision("ours.training")
    del entries["plain loop"]  # with no workers, it takes several times as long
    for size in (32, 128):
        settings = inputs.SGD | {"batch_size": size}
        throughput.contest(f"ResNet-50, batches of {size}", photos, settings, entries, 3)
    entries = {name: own for name, own in throughput.prediction().items() if name != "plain loop"}
    throughput.contest("ResNet-50, from JPEG files", photos, settings, entries, 2)


def waterbirds(root, concepts):
    columns = {}
    for name, settings in FITS.items():
        start = perf_counter()
        found = cdro.fit(
            root, concepts=concepts, settings={"dataset": "waterbirds"} | settings
        ).metrics
        shares = {key: found[key] for key in ("worst_group", "weighted_average")} | found["labels"]
        shares["ERM's worst_group"] = found["erm"]["worst_group"]
        columns[name] = {key: 100 * share for key, share in shares.items()}
        columns[name]["seconds"] = perf_counter() - start
    show("Waterbirds", columns)


if __name__ == "__main__":
    if choose_device("auto") == "cpu":
        sys.exit("torch finds no accelerator here.")
    folders = [*map(Path, sys.argv[1:3])]
    with TemporaryDirectory() as scratch, inputs.empty_cache():
        check(Path(scratch))
        speed(Path(scratch), *folders[:1])
        if folders:
            waterbirds(*folders)
