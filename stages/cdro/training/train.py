"""The two trainings: the plain model, and the one that `method` names."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cdro.core.arrays import Flags, Floats, Ints, NamedArrays
from cdro.data.image_sets import ImageArray
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import PIXELS, Features, gather
from cdro.groups.groups import Groups
from cdro.groups.guidance import Guidance
from cdro.training.choice import chosen
from cdro.training.contest import Contest
from cdro.training.heads import Reader, Scored, held_out, reader, softmax
from cdro.training.history import History
from cdro.training.ignoring import Ignoring, ignoring
from cdro.training.methods import METHODS, Plan
from cdro.training.model import Model
from cdro.training.recolouring import Palette
from cdro.training.settings import RobustTraining, Training
from cdro.training.stacking import best_head
from cdro.training.task import Task, Trained, trained
from cdro.training.tradeoff import traded

ByRows = Callable[[Ints], Floats]


def train_erm(task: Task, settings: Training) -> Trained:
    return best_head(task, _plain_plan(task.index), settings)


def train_dro(
    task: Task,
    erm: Trained,
    features: Features,
    guidance: Guidance,
    true: Attributes,
    settings: RobustTraining,
) -> tuple[Model, History, NamedArrays]:
    """The robust model, its history, and both models' probabilities for the graded images.

    `features` are the images' in the ERM model. Where counterexamples are missing or in doubt, the
    head ignores the concept, if that is cheap. With neither that nor groups, the ERM model stands.
    """
    method, index, read = METHODS[settings.method], task.index, reader(features)
    plain = partial(held_out, erm.heads, read, folds=index.folds)
    doubtful = bool(guidance.confounded)
    if method.groups != "inferred" or settings.head != "best" or PIXELS in task.inputs:
        guidance = Guidance(guidance.values)  # these take no lessons from concept images
    plan, ignorable = _plain_plan(index), guidance.confounded
    blind = ignoring(task, plan, ignorable, erm.heads, settings) if ignorable else Ignoring([])
    if method.groups == "inferred" and not guidance.values:
        found = blind.in_place_of(erm, History())
    else:
        if method.head_only:
            task = replace(task, backbone=erm.model.backbone, inputs=features)
        groups = Groups.of(index, true if method.groups == "true" else guidance.values)
        plan = _plan(task, groups, settings)
        found = best_head(task, plan, settings, blind.nuisance)
        found.history.recoloured = plan.palette is not None
        read = _encoding(task, found.model) if PIXELS in task.inputs else read
        contest = Contest(plan, read, erm, Scored(erm.heads, plain(plan.validation)), doubtful)
        found = chosen(found, blind, guidance, contest, task, settings)
    model, history, heads, usual = found
    if not heads:
        return erm.model, history, _probabilities(index, plain, plain)
    if PIXELS not in task.inputs:
        first, last = (
            Scored(own, held_out(own, read, plan.validation, index.folds, np.float32))
            for own in (heads, usual or erm.heads)
        )
        heads, history.tradeoffs = traded(first, last, plan, settings.tradeoff)
    robust = partial(held_out, heads, read, folds=index.folds)
    model = replace(erm.model, backbone=model.backbone, head=heads[-1])
    return model, history, _probabilities(index, plain, robust)


def _probabilities(index: Index, plain: ByRows, robust: ByRows) -> NamedArrays:
    found = {"erm": plain(index.graded), "robust": robust(index.graded)}
    found |= {} if index.cross_fitted else {"validation": robust(index.validation)}
    return {name: softmax(logits) for name, logits in found.items()}


def _plain_plan(index: Index) -> Plan:
    return Plan(index.labels, index.training, index.validation, folds=index.folds)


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
    recolour = settings.recolour and method.groups != "no" and PIXELS in task.inputs
    palette = Palette.of(task.inputs[PIXELS], rows, groups.ids, index.labels) if recolour else None
    groups, judged = (
        groups.pooled(len(index.classes), own, settings.smallest) for own in (rows, validation)
    )
    errors = partial(_errors_of_short_erm, task, plan, settings)
    weights = method.sampler(groups, rows, errors) if method.sampler else None
    if palette and method.group_dro and weights is not None:
        # Large groups now have most to teach. The loss weighs groups, however often they are drawn.
        weights = weights / weights.sum() + 1 / len(rows)
    learnt = None if method.groups == "no" else groups
    return replace(
        plan,
        groups=learnt,
        judged=judged,
        weights=weights,
        robust=method.group_dro,
        palette=palette,
    )


def _encoding(task: Task, model: Model) -> Reader:
    """A body that trains has a linear head, which reads only the penultimate layer."""
    encoder = Encoder(model.body, task.compute, every_depth=False)
    return lambda rows, _: gather(encoder.encode(ImageArray(task.inputs[PIXELS], True), rows))


def _errors_of_short_erm(task: Task, plan: Plan, settings: Training) -> Flags:
    """The plan's images that a model with a fifth of the budget gets wrong."""
    budget = {name: -(-n // 5) for name in ("epochs", "steps") if (n := getattr(settings, name))}
    short = settings.model_copy(update=budget | {"select": "last"})
    return ~trained(task, plan, short).correct(plan.rows)
