"""The two trainings: the plain model, and the one that `method` names."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.core.arrays import Flags, Floats, Ints, NamedArrays
from cdro.data.image_sets import ImageArray
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import PIXELS, Features, gather
from cdro.groups.groups import Groups
from cdro.training.heads import Reader, held_out, reader, softmax
from cdro.training.history import History
from cdro.training.ignoring import Ignoring, ignoring
from cdro.training.methods import METHODS, Plan
from cdro.training.model import Model
from cdro.training.settings import RobustTraining, Training
from cdro.training.stacking import MARGIN, best_head
from cdro.training.task import Task, Trained, trained
from cdro.training.tradeoff import traded

ByRows = Callable[[Ints], Floats]


class Given(NamedTuple):
    """What a robust model may learn from, by attribute."""

    inferred: Attributes
    true: Attributes
    confounded: EmbeddedConcepts  # those that go with the class, and lack sure counterexamples


def train_erm(task: Task, settings: Training) -> Trained:
    return best_head(task, _plain_plan(task.index), settings)


def train_dro(
    task: Task, erm: Trained, features: Features, given: Given, settings: RobustTraining
) -> tuple[Model, History, NamedArrays]:
    """The robust model, its history, and both models' probabilities for the graded images.

    `features` are the images' in the ERM model. Where counterexamples are missing or in doubt, the
    head ignores the concept, if that is cheap. With neither that nor groups, the ERM model stands.
    """
    method, index, read = METHODS[settings.method], task.index, reader(features)
    plain = partial(held_out, erm.heads, read, folds=index.folds)
    plan, blind = _plain_plan(index), Ignoring([])
    may_ignore = (
        method.groups == "inferred" and settings.head == "best" and PIXELS not in task.inputs
    )
    if may_ignore and given.confounded:
        blind = ignoring(task, plan, given.confounded, plain(plan.validation), settings)
    chosen, ignores = Trained(erm.model, History(), blind.heads), True
    if method.groups != "inferred" or given.inferred:
        if method.head_only:
            task = replace(task, backbone=erm.model.backbone, inputs=features)
        groups = Groups.of(index, given.true if method.groups == "true" else given.inferred)
        plan = _plan(task, groups, settings)
        chosen = best_head(task, plan, settings, blind.nuisance)
        read = _encoding(task, chosen.model) if PIXELS in task.inputs else read
        ignores = bool(blind.nuisance) and chosen.history.stacked
    judge = partial(held_out, read=read, rows=plan.validation, folds=index.folds)
    if settings.fallback and not ignores:
        before = plain(plan.validation)
        if not _does_better(judge(chosen.heads), before, plan, doubtful=bool(given.confounded)):
            chosen.history.fell_back = True
            ignores = bool(blind.heads) and not _does_better(
                before, judge(blind.heads), plan, doubtful=True
            )
            chosen = Trained(erm.model, chosen.history, blind.heads * ignores)
    model, history, heads, usual = chosen
    history.ignored = [*given.confounded] if heads and ignores else []
    history.refused_cost = (
        None if given.inferred.keys() >= given.confounded.keys() else blind.refused_cost
    )
    if not heads:
        return erm.model, history, _probabilities(index, plain, plain)
    if PIXELS not in task.inputs:
        ends = heads, usual or erm.heads
        logits = [judge(own, dtype=np.float32) for own in ends]
        heads, history.tradeoffs = traded(ends, logits, plan, settings.tradeoff)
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
    groups, judged = (
        groups.pooled(len(index.classes), own, settings.smallest) for own in (rows, validation)
    )
    errors = partial(_errors_of_short_erm, task, plan, settings)
    weights = method.sampler(groups, rows, errors) if method.sampler else None
    learnt = None if method.groups == "no" else groups
    return replace(plan, groups=learnt, judged=judged, weights=weights, robust=method.group_dro)


def _does_better(robust: Floats, plain: Floats, plan: Plan, doubtful: bool = False) -> bool:
    right = (found.argmax(axis=1) == plan.labels[plan.validation] for found in (robust, plain))
    after, before = (plan.score(plan.validation, flags) for flags in right)
    if plan.folds is None:
        return after >= before
    # The smallest groups of one folder are too noisy for a narrow win to count.
    # Where they may be made up, so is a win that only halves a few errors.
    needed = 2 * MARGIN * plan.noise if doubtful else min(MARGIN * plan.noise, (1 - before[0]) / 2)
    return after[0] - before[0] >= needed


def _encoding(task: Task, model: Model) -> Reader:
    """A body that trains has a linear head, which reads only the penultimate layer."""
    encoder = Encoder(model.body, task.compute, every_depth=False)
    return lambda rows, _: gather(encoder.encode(ImageArray(task.inputs[PIXELS], True), rows))


def _errors_of_short_erm(task: Task, plan: Plan, settings: Training) -> Flags:
    """The plan's images that a model with a fifth of the budget gets wrong."""
    budget = {name: -(-n // 5) for name in ("epochs", "steps") if (n := getattr(settings, name))}
    short = settings.model_copy(update=budget | {"select": "last"})
    return ~trained(task, plan, short).correct(plan.rows)
