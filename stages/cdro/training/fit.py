"""From a backbone and a plan to a stored model."""

from pathlib import Path

import torch
from torch import nn

from cdro.models.backbone import Backbone
from cdro.models.body import Body
from cdro.models.compute import Compute, tune_process
from cdro.models.head import Head
from cdro.models.model import Model
from cdro.settings.schema import ComputeSettings, Training
from cdro.storage import Rows
from cdro.training.history import History
from cdro.training.loop import Trainer
from cdro.training.plan import Plan


def fit_model(
    folder: Path,
    *,
    classes: list[str],
    backbone: Backbone,
    weights: Path,
    inputs: Rows,
    plan: Plan,
    settings: Training,
    compute: ComputeSettings,
) -> History:
    """Train a new classifier, from the backbone's `weights`, and write it to `folder`."""
    tune_process()
    torch.manual_seed(settings.seed)
    body, head = Body(backbone, weights), nn.Linear(backbone.width, len(classes))
    history = Trainer(body, head, inputs, plan, settings, Compute.choose(compute, backbone)).run()
    trained = Head(head.weight.numpy(force=True), head.bias.numpy(force=True))
    Model(folder, classes, backbone, trained).save(body.weights())
    return history
