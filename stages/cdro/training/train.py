"""The two trainings: the plain model, and the one that `method` names."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import nn

from cdro.core.arrays import PENULTIMATE, Flags, NamedArrays
from cdro.data.image_sets import ImageArray
from cdro.data.index import Attributes, Index
from cdro.encoders.backbone import Backbone
from cdro.encoders.body import Body
from cdro.encoders.compute import Compute, tuned_process
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import PIXELS, Features, gather
from cdro.encoders.settings import ComputeSettings
from cdro.groups.groups import Groups
from cdro.runtime.fingerprint import code_behind, digest
from cdro.storage.records import to_arrays
from cdro.storage.rows import Rows
from cdro.training.checkpoint import Checkpoints
from cdro.training.frozen import FrozenBody
from cdro.training.history import History
from cdro.training.loop import Trainer
from cdro.training.methods import METHODS, Plan
from cdro.training.model import Head, Model
from cdro.training.settings import RobustTraining, Training

GroupValues = dict[str, Attributes]


@dataclass(frozen=True)
class Task:
    """What training starts from. The backbone trains if `inputs` are pixels, and else only a head."""

    index: Index
    backbone: Backbone | None
    inputs: Features
    compute: ComputeSettings
    checkpoints: Checkpoints | None = None


def train_erm(task: Task, settings: Training) -> tuple[Model, History]:
    plan = Plan(task.index.labels, task.index.rows("train"), task.index.rows("val"))
    return _finish(task, _train(task, plan, settings))


def train_dro(
    task: Task, erm: Model, features: Features, given: GroupValues, settings: RobustTraining
) -> tuple[Model, History, NamedArrays]:
    """The robust model, its history, and both models' probabilities for the test images.

    `features` are the images' in the ERM model, and `given` has their `inferred` and `true` values.
    With no groups to learn from, the ERM model stands.
    """
    method, index, test = METHODS[settings.method], task.index, task.index.rows("test")
    plain = erm.head.probabilities(features[PENULTIMATE][test])
    if method.groups == "inferred" and not given["inferred"]:
        return erm, History(), {"erm": plain, "robust": plain}
    if method.head_only:
        task = replace(task, backbone=erm.backbone, inputs=features)

    groups = Groups.of(index, given["true" if method.groups == "true" else "inferred"])
    plan = Plan(index.labels, index.rows(method.split), index.rows("val"))
    errors = partial(_errors_of_short_erm, task, plan, settings)
    weights = method.sampler(groups, plan.rows, errors) if method.sampler else None
    plan = replace(plan, groups=groups, weights=weights, robust=method.group_dro)
    model, history = _finish(task, _train(task, plan, settings))

    if PIXELS in task.inputs:
        encoder = Encoder(model.body, task.compute, every_depth=False)
        (found,) = gather(encoder.encode(ImageArray(task.inputs[PIXELS], True), test)).values()
    else:
        found = features[PENULTIMATE][test]
    probabilities = {"erm": plain, "robust": model.head.probabilities(found)}
    return replace(erm, backbone=model.backbone, head=model.head), history, probabilities


def _errors_of_short_erm(task: Task, plan: Plan, settings: Training) -> Flags:
    """The plan's images that a model with a fifth of the budget gets wrong."""
    budget = {name: -(-n // 5) for name in ("epochs", "steps") if (n := getattr(settings, name))}
    short = settings.model_copy(update=budget | {"select": "last"})
    return ~_train(task, plan, short).correct(plan.rows)


def _train(task: Task, plan: Plan, settings: Training) -> Trainer:
    compute, checkpoint = Compute.choose(task.compute, task.backbone), None
    body: nn.Module
    gpus = [compute.device] if compute.device.type == "cuda" else []
    with tuned_process(), torch.random.fork_rng(gpus), torch.enable_grad():
        torch.manual_seed(settings.seed)
        if PIXELS in task.inputs and task.backbone:
            inputs, width = task.inputs[PIXELS], task.backbone.architecture.width
            body = Body(task.backbone)
            if task.checkpoints and isinstance(inputs, Rows):
                start = task.backbone.digest(), inputs.path, compute.arithmetic, compute.world.size
                name = digest(*start, *to_arrays(plan).values(), settings, code_behind(__file__))
                checkpoint = task.checkpoints.named(name)
        else:
            inputs, compute = task.inputs[PENULTIMATE], Compute(compute.device, torch.float32)
            borrow = settings.borrow if isinstance(settings, RobustTraining) else 0
            body, width = FrozenBody(inputs, plan, borrow), inputs.shape[1]
        head = nn.Linear(width, len(task.index.classes))
        trainer = Trainer(body, head, inputs, plan, settings, compute)
        trainer.run(checkpoint)
    return trainer


def _finish(task: Task, trainer: Trainer) -> tuple[Model, History]:
    body, layer = trainer.body, trainer.head
    head = Head(layer.weight.numpy(force=True), layer.bias.numpy(force=True))
    head = body.fold(head) if isinstance(body, FrozenBody) else head
    backbone = body.as_backbone() if isinstance(body, Body) else task.backbone
    return Model(task.index.classes, backbone, head, task.compute.precision), trainer.history
