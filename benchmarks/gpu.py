"""Check the accelerator's path against the CPU's, and time it. This needs neither DVC nor diffusers."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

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


def check(folder):
    rng = np.random.default_rng(0)
    groups, images = rng.integers(4, size=256), rng.integers(256, size=(256, 32, 32, 3), dtype="u1")
    np.savez(file := folder / "check.npz", images=images, labels=groups // 2, groups=groups)
    backbones = []
    for device in ("cpu", "auto"):
        trainer = ours.trainer(file, inputs.SGD | {"lr": 0.05}, device=device, precision="float32")
        trainer.run()
        backbones.append(trainer.body.as_backbone())
    torch.testing.assert_close(*(b.weights for b in backbones), atol=1e-3, rtol=1e-2)
    print(f"Training on {choose_device('auto')} gives the CPU's weights.")

    head = Head(*(part.numpy(force=True) for part in trainer.head.parameters()))
    Model(["a", "b"], backbones[1], head, "float32").save(folder / "trained")
    pictures = list(map(Image.fromarray, images))
    answers = (
        cdro.load(folder / "trained", device).predict_proba(pictures) for device in ("cpu", "auto")
    )
    np.testing.assert_allclose(*answers, atol=1e-3)
    print("The model trained there loads on the CPU, and predicts the same on both.")


def main(folder, count=2560, batch_size=128):
    check(folder)
    photos, settings = (
        inputs.photographs(folder, None, count),
        inputs.SGD | {"batch_size": batch_size},
    )
    variants = {
        "cdro, compiled": ("ours.training", {"compile": True}),
    } | throughput.at_equal_precision("ours.training")
    throughput.contest(
        "ResNet-50, Group DRO", photos, settings, throughput.training() | variants, 3
    )
    throughput.contest("ResNet-50, from JPEG files", photos, settings, throughput.prediction(), 3)


if __name__ == "__main__":
    if choose_device("auto") == "cpu":
        sys.exit("torch finds no accelerator here.")
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
