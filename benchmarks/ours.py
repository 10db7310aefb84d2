"""The work that the rivals do, done by cdro, and by its bare network on ready tensors."""

from contextlib import ExitStack
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cdro.config.resolve import resolve
from cdro.data.image_sets import ImageFiles
from cdro.data.images import Decoder, Geometry
from cdro.deploy.classifier import Classifier
from cdro.encoders.backbone import Backbone, lenet
from cdro.encoders.body import Body, as_pixels
from cdro.encoders.compute import Compute
from cdro.encoders.encoder import Encoder
from cdro.encoders.fetch import fetch_backbone, with_graph
from cdro.encoders.settings import ComputeSettings
from cdro.encoders.tuning import autocast, tuned_process
from cdro.groups.groups import Groups
from cdro.runtime.parallel import in_parallel
from cdro.training.heads import Head
from cdro.training.loop import Trainer
from cdro.training.methods import Plan, even_groups
from cdro.training.model import Model
from inputs import empty_cache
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
UNTIL_EXIT = ExitStack()


def stay_tuned():
    """A long job keeps its freed memory throughout, so a turn must keep what the warm-up freed."""
    UNTIL_EXIT.enter_context(tuned_process())


def trainer(file, settings, robust=True, **compute):
    """Photographs are decoded ahead, as the pipeline does once for all its epochs."""
    stay_tuned()
    arrays = np.load(file)
    images, labels, ids = arrays["images"], arrays["labels"], arrays["groups"]
    about = RESNET if images.ndim == 1 else lenet()
    if images.ndim == 1:
        images = np.concatenate(list(in_parallel(Decoder(about.geometry), map(Path, images))))
    groups, rows = Groups([str(g) for g in range(ids.max() + 1)], ids), np.arange(len(ids))
    weights = even_groups(groups, rows, errors=None) if robust else None
    plan, backbone = Plan(labels, rows, rows[:1], groups, weights, robust), Backbone(about, {})
    dro = resolve({"recipe": "paper", "dro": settings | {"epochs": 1}}).dro
    torch.manual_seed(0)
    body, head = Body(backbone), nn.Linear(about.width, labels.max() + 1)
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
            with autocast(made.compute):
                features = made.body(pixels)["penultimate"]
            loss = nn.functional.cross_entropy(made.head(features.float()), labels)
            made.optimizer.step(made.optimizer.gradients(loss), 1e-6)
        loss.item()

    return rate(steps * size, work)


@cache
def ready(precision="auto", every_depth=False, default=False):
    """A classifier as it is in the middle of a long job."""
    if default:
        backbone = fetch_backbone(resolve({"dataset": "custom"}).model)
    else:
        backbone = with_graph(Body(Backbone(RESNET, {})).as_backbone())
    head = Head(np.zeros((2, backbone.architecture.width)), np.zeros(2))
    model = Model(["a", "b"], backbone, head, precision)
    classifier = Classifier(model)
    classifier.encoder = Encoder(model.body, ComputeSettings(precision=precision), every_depth)
    return classifier


def prediction(file, settings, **options):
    stay_tuned()
    classifier, files = ready(**options), np.load(file)["images"]
    return rate(len(files), lambda: classifier.predict_proba(files))


def features(file, settings, **options):
    """At every depth, and into an empty cache. The files are hashed ahead, as `prepare` does."""
    encoder, files = ready(every_depth=True, **options).encoder, np.load(file)["images"].tolist()
    images = ImageFiles(files, [sha256(Path(name).read_bytes()).hexdigest() for name in files])
    with empty_cache():
        return rate(len(files), lambda: list(encoder.encode(images)))


def bare_prediction(file, settings, **options):
    stay_tuned()
    encoder = ready(**options).encoder
    images = np.zeros((len(np.load(file)["images"]), *[encoder.geometry.size] * 2, 3), np.uint8)
    return rate(len(images), lambda: encoder(images))
