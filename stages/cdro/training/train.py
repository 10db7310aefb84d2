"""The two trainings: the plain model, and the one that `method` names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from cdro.core.arrays import PENULTIMATE, Flags, Floats, Ints, NamedArrays
from cdro.data.image_sets import ImageArray
from cdro.data.index import UNKNOWN, Attributes, Index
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
from cdro.training.model import Head, Heads, Model, held_out
from cdro.training.settings import RobustTraining, Training
from cdro.training.sketch import sketch_of

GroupValues = dict[str, Attributes]
MARGIN = 0.4  # of a standard error
ByRows = Callable[[Ints], Floats]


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


def train_erm(task: Task, settings: Training) -> Trained:
    index = task.index
    plan = Plan(index.labels, index.training, index.validation, folds=index.folds)
    return _finish(task, _train(task, plan, settings))


def train_dro(
    task: Task, erm: Trained, features: Features, given: GroupValues, settings: RobustTraining
) -> tuple[Model, History, NamedArrays]:
    """The robust model, its history, and both models' probabilities for the graded images.

    `features` are the images' in the ERM model, and `given` has their `inferred` and `true` values.
    With no groups to learn from, the ERM model stands.
    """
    method, index = METHODS[settings.method], task.index
    plain = partial(held_out, erm.heads, features[PENULTIMATE].__getitem__, folds=index.folds)
    if method.groups == "inferred" and not given["inferred"]:
        return erm.model, History(), _probabilities(index, plain, plain)
    if method.head_only:
        task = replace(task, backbone=erm.model.backbone, inputs=features)

    groups = Groups.of(index, given["true" if method.groups == "true" else "inferred"])
    plan = _plan(task, groups, settings)
    model, history, heads = _finish(task, _train(task, plan, settings))
    read = (
        partial(_encode, task, model)
        if PIXELS in task.inputs
        else features[PENULTIMATE].__getitem__
    )
    robust = partial(held_out, heads, read, folds=index.folds)
    if settings.fallback and not _does_better(
        robust(plan.validation), plain(plan.validation), plan
    ):
        history.fell_back = True
        return erm.model, history, _probabilities(index, plain, plain)
    model = replace(erm.model, backbone=model.backbone, head=model.head)
    return model, history, _probabilities(index, plain, robust)


def _probabilities(index: Index, plain: ByRows, robust: ByRows) -> NamedArrays:
    found = {"erm": plain(index.graded), "robust": robust(index.graded)}
    return found if index.cross_fitted else found | {"validation": robust(index.validation)}


def _plan(task: Task, groups: Groups, settings: RobustTraining) -> Plan:
    """An image with no group has a class label that is thought to be wrong, and is left out."""
    method, index = METHODS[settings.method], task.index
    rows, validation = (
        index.validation if method.split == "val" else index.training,
        index.validation,
    )
    validation = validation[groups.ids[validation] != UNKNOWN]
    rows = rows if method.groups == "no" else rows[groups.ids[rows] != UNKNOWN]
    plan = Plan(index.labels, rows, validation, folds=index.folds)
    groups, judged = (
        groups.pooled(len(index.classes), own, settings.smallest) for own in (rows, validation)
    )
    errors = partial(_errors_of_short_erm, task, plan, settings)
    weights = method.sampler(groups, rows, errors) if method.sampler else None
    learnt = None if method.groups == "no" else groups
    return replace(plan, groups=learnt, judged=judged, weights=weights, robust=method.group_dro)


def _does_better(robust: Floats, plain: Floats, plan: Plan) -> bool:
    right = (found.argmax(axis=1) == plan.labels[plan.validation] for found in (robust, plain))
    after, before = (plan.score(plan.validation, flags) for flags in right)
    if plan.folds is None:
        return after >= before
    # The smallest groups of one folder are too noisy for a narrow win to count.
    return after[0] - before[0] >= min(MARGIN * plan.noise, (1 - before[0]) / 2)


def _encode(task: Task, model: Model, rows: Ints) -> Floats:
    encoder = Encoder(model.body, task.compute, every_depth=False)
    return gather(encoder.encode(ImageArray(task.inputs[PIXELS], True), rows))[PENULTIMATE]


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
        head = nn.Linear(width, plan.heads * len(task.index.classes))
        trainer = Trainer(body, head, inputs, plan, settings, compute)
        trainer.run(checkpoint)
    return trainer


def _finish(task: Task, trainer: Trainer) -> Trained:
    body, layer = trainer.body, trainer.head
    parts = (np.split(p.numpy(force=True), trainer.plan.heads) for p in (layer.weight, layer.bias))
    heads = [Head(*both) for both in zip(*parts, strict=True)]
    heads = [*map(body.fold, heads)] if isinstance(body, FrozenBody) else heads
    backbone = body.as_backbone() if isinstance(body, Body) else task.backbone
    seen = None if task.index.hashes is None else sketch_of(task.index.hashes[task.index.training])
    model = Model(task.index.classes, backbone, heads[-1], task.compute.precision, seen=seen)
    return Trained(model, trainer.history, heads)
