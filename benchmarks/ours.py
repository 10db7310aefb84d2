"""The work that the rivals do, done by cdro, and by its bare network on ready tensors."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cdro.data.images import Decoder
from cdro.deploy.classifier import Classifier
from cdro.groups.groups import Groups
from cdro.encoders.backbone import lenet
from cdro.encoders.body import Body, as_pixels
from cdro.encoders.compute import Compute, tune_process
from cdro.encoders.encoder import Encoder
from cdro.training.model import Head
from cdro.training.model import Model
from cdro.runtime.parallel import in_parallel
from cdro.config.resolve import resolve
from cdro.settings.schema import ComputeSettings, Geometry
from cdro.storage.files import save_arrays
from cdro.training.loop import Trainer
from cdro.training.methods import Plan, balancing_weights
from worker import rate

RESNET = lenet().model_copy(
    update={
        "library": "timm",
        "config": {"name": "resnet50"},
        "geometry": Geometry(size=224, resize=256),
        "depths": [*(f"block{number}" for number in range(5)), "penultimate"],
        "width": 2048,
    }
)


def trainer(file, settings, robust=True, **compute):
    """Photographs are decoded ahead, as the pipeline does once for all its epochs."""
    tune_process()
    arrays, weights = np.load(file), Path(file).with_name("weights")
    images, labels, ids = arrays["images"], arrays["labels"], arrays["groups"]
    backbone = RESNET if images.ndim == 1 else lenet()
    if images.ndim == 1:
        images = np.concatenate(list(in_parallel(Decoder(backbone.geometry), map(Path, images))))
    save_arrays(weights, {})
    groups, rows = Groups([str(g) for g in range(ids.max() + 1)], ids), np.arange(len(ids))
    plan = Plan(labels, rows, rows[:1], groups, balancing_weights(groups, rows) if robust else None, robust)
    dro = resolve({"recipe": "paper", "dro": settings | {"epochs": 1}}).dro
    torch.manual_seed(0)
    body, head = Body(backbone, weights), nn.Linear(backbone.width, labels.max() + 1)
    return Trainer(
        body, head, images, plan, dro, Compute.choose(ComputeSettings(**compute), backbone)
    )


def training(file, settings, **options):
    made = trainer(file, settings, **options)
    return rate(len(made.plan.rows), made.run)


def bare_training(file, settings):
    """The model's forward and backward passes and its update, on one ready batch."""
    made, size = trainer(file, settings), settings["batch_size"]
    steps = len(made.plan.rows) // size
    rows, images = next(made.batches(made.plan.rows, size))
    pixels, labels = as_pixels(images), made.criterion.labels[rows]

    def work():
        for _ in range(steps):
            with made.compute.autocast():
                features = made.body(pixels)["penultimate"]
            loss = nn.functional.cross_entropy(made.head(features.float()), labels)
            made.optimizer.descend(made.optimizer.slopes(loss), 1e-6)
        loss.item()

    return rate(steps * size, work)


@cache
def ready(file, precision="auto", every_depth=False):
    """A classifier as it is in the middle of a long job."""
    tune_process()
    head = Head(np.zeros((2, RESNET.width)), np.zeros(2))
    model = Model(Path(file).with_name("model"), ["a", "b"], RESNET, head, precision)
    model.save({})
    classifier = Classifier(model)
    classifier.embedder = Encoder(
        RESNET, model.body, ComputeSettings(precision=precision), every_depth
    )
    classifier.embedder.expect(10_000)
    return classifier


def prediction(file, settings, **options):
    classifier, files = ready(file, **options), np.load(file)["images"]
    return rate(len(files), lambda: classifier.predict_proba(files))


def features(file, settings):
    """At every depth."""
    embedder, files = ready(file, every_depth=True).embedder, np.load(file)["images"]
    batches = in_parallel(Decoder(RESNET.geometry), map(Path, files), embedder.batch_size)
    return rate(len(files), lambda: [embedder(np.stack(batch)) for batch in batches])


def bare_prediction(file, settings):
    embedder = ready(file).embedder
    images = np.zeros((embedder.batch_size, 224, 224, 3), np.uint8)
    steps = len(np.load(file)["images"]) // len(images)
    return rate(steps * len(images), lambda: [embedder(images) for _ in range(steps)])
