"""One training, from its inputs to its model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from cdro.core.arrays import PENULTIMATE
from cdro.data.index import Index
from cdro.encoders.backbone import Backbone
from cdro.encoders.body import Body
from cdro.encoders.compute import Compute, choose_device
from cdro.encoders.features import PIXELS, Features
from cdro.encoders.settings import ComputeSettings
from cdro.encoders.tuning import tuned_process
from cdro.runtime.fingerprint import code_behind, digest
from cdro.storage.records import to_arrays
from cdro.storage.rows import Rows
from cdro.training.calibration import calibrated
from cdro.training.checkpoint import Checkpoints
from cdro.training.frozen import FrozenBody, FrozenHead
from cdro.training.heads import Head, Heads, Scored
from cdro.training.history import History
from cdro.training.loop import Trainer
from cdro.training.methods import Plan
from cdro.training.model import Model
from cdro.training.settings import RobustTraining, Training
from cdro.training.sketch import sketch_of


@dataclass(frozen=True)
class Task:
    """What training starts from. The backbone trains if `inputs` are pixels, and else only a head."""

    index: Index
    backbone: Backbone | None
    inputs: Features
    compute: ComputeSettings
    checkpoints: Checkpoints | None = None


class Trained(NamedTuple):
    model: Model
    history: History
    heads: Heads
    usual: Heads | None = None  # stacked ones like them, but for the average accuracy


def trained(task: Task, plan: Plan, settings: Training) -> Trainer:
    compute, checkpoint = _compute(task), None
    body: nn.Module
    head: nn.Linear
    outputs = plan.heads * len(task.index.classes)
    gpus = [compute.device] if compute.kind == "cuda" else []
    with tuned_process(), torch.random.fork_rng(gpus), torch.enable_grad():
        torch.manual_seed(settings.seed)
        if PIXELS in task.inputs and task.backbone:
            inputs, width = task.inputs[PIXELS], task.backbone.architecture.width
            body, head = Body(task.backbone), nn.Linear(width, outputs)
            if task.checkpoints and isinstance(inputs, Rows):
                start = task.backbone.digest(), inputs.path, compute.arithmetic, compute.world.size
                name = digest(*start, *to_arrays(plan).values(), settings, code_behind(__file__))
                checkpoint = task.checkpoints.named(name)
        else:
            inputs = task.inputs[PENULTIMATE]
            borrow = settings.borrow if isinstance(settings, RobustTraining) else 0
            body = FrozenBody(inputs, plan, borrow)
            head = FrozenHead(body.centres, outputs, plan)
        trainer = Trainer(body, head, inputs, plan, settings, compute)
        trainer.run(checkpoint)
    return trainer


def _compute(task: Task) -> Compute:
    """A head's steps are so small that a CPU has done them before a GPU has started."""
    if PIXELS in task.inputs:
        return Compute.choose(task.compute, task.backbone)
    return Compute(choose_device(task.compute.device.replace("auto", "cpu")))


def finished(task: Task, trainer: Trainer) -> Trained:
    body, layer = trainer.body, trainer.head
    bias = layer.intercept if isinstance(layer, FrozenHead) else layer.bias
    parts = (np.split(p.numpy(force=True), trainer.plan.heads) for p in (layer.weight, bias))
    heads = [Head(*both) for both in zip(*parts, strict=True)]
    heads = [*map(body.fold, heads)] if isinstance(body, FrozenBody) else heads
    rows = trainer.plan.validation
    heads = calibrated(Scored(heads, trainer.logits(rows)), trainer.plan.labels[rows]).heads
    backbone = body.as_backbone() if isinstance(body, Body) else task.backbone
    seen = None if task.index.hashes is None else sketch_of(task.index.hashes[task.index.training])
    model = Model(task.index.classes, backbone, heads[-1], task.compute.precision, seen=seen)
    return Trained(model, trainer.history, heads)
