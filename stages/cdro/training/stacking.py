"""The stacked head: a layer that `method` trains on the held-out scores of two discriminants."""

from dataclasses import replace
from functools import partial

import numpy as np

from cdro.core.arrays import PENULTIMATE, Floats, Ints
from cdro.data.index import FOLDS, NO_FOLD, Index
from cdro.encoders.features import Features
from cdro.training.discriminants import Regression, across_depths, on_kernel
from cdro.training.heads import Heads, held_out, reader
from cdro.training.methods import Plan
from cdro.training.settings import RobustTraining, Training
from cdro.training.task import Task, Trained, finished, trained
from cdro.training.tradeoff import levelled

MOST_GROUPS = 200
# How the layer over the discriminants trains. Its inputs are held out, so little is memorised.
LAYER = {"optimizer": "adamw", "lr": 6e-3, "weight_decay": 1.5, "steps": 300, "epochs": None}
LAYER |= {"batch_size": 256, "schedule": "cosine", "select": "last"}
ROBUST_LAYER = {"borrow": 0.7, "adjustment": 0, "step_size": 0.1}
MARGIN = 0.4  # of a standard error


def best_head(task: Task, plan: Plan, settings: Training) -> Trained:
    """The stacked head, where there can be one, unless the linear one is clearly better."""
    linear, groups = trained(task, plan, settings), plan.groups.ids if plan.groups else plan.labels
    robust = isinstance(settings, RobustTraining)
    many = len(np.unique(groups[plan.rows])) > MOST_GROUPS
    if settings.head == "linear" or many or dict(settings).get("rho"):
        return finished(task, linear)
    first, scores = _discriminants(task.index, task.inputs, plan, settings.seed)
    layer = settings.model_copy(update=LAYER | (ROBUST_LAYER if robust else {}))
    on_scores = replace(task, inputs={PENULTIMATE: scores})
    _, history, heads, _ = finished(
        on_scores, trained(on_scores, replace(plan, by_errors=True), layer)
    )
    logits = partial(
        held_out, read=reader(on_scores.inputs), rows=plan.validation, folds=plan.folds
    )
    if plan.judged and plan.folds is None and settings.select == "best":
        heads = levelled(heads, logits(heads), plan)
    right = logits(heads).argmax(axis=1) == plan.labels[plan.validation]
    ours, theirs = (
        plan.score(plan.validation, r)[0] for r in (right, linear.correct(plan.validation))
    )
    found = finished(task, linear)
    if theirs - ours > MARGIN * plan.noise:
        return found
    history.stacked, layers = True, [heads]
    if plan.weights is not None:
        plain = layer.model_copy(update={"borrow": 0})
        layers += [
            finished(
                on_scores, trained(on_scores, replace(plan, weights=None, robust=False), plain)
            ).heads
        ]
    whole = [[a.then(b.weight, b.bias) for a, b in zip(first, own, strict=True)] for own in layers]
    return Trained(replace(found.model, head=whole[0][-1]), history, *whole)


def _discriminants(index: Index, features: Features, plan: Plan, seed: int) -> tuple[Heads, Floats]:
    """Both kinds' scores for each group: as heads to match the plan's, and held out for every image."""
    rng, folds = np.random.default_rng(seed), folds_of(index, plan, seed)
    ids = plan.groups.ids if plan.groups else plan.labels
    weights = np.ones(len(plan.rows)) if plan.weights is None else plan.weights
    task = Regression.of(plan.rows, weights, folds[plan.rows], ids[plan.rows], rng)
    first, second = np.hsplit(np.eye(2 * task.targets.shape[1]), 2)
    kinds = zip(across_depths(features, task), on_kernel(features, task, rng), strict=True)
    heads = [linear.then(first) + curved.then(second) for linear, curved in kinds]
    rows, scores = np.union1d(plan.rows, plan.validation), np.zeros((len(index), len(first)), "f")
    scores[rows] = held_out(heads, reader(features), rows, folds, np.float32)
    return heads[-plan.heads :], scores


def folds_of(index: Index, plan: Plan, seed: int) -> Ints:
    if plan.folds is not None:
        return plan.folds
    units = plan.rows if index.units is None else index.units[plan.rows]
    folds, codes = np.full(len(index), NO_FOLD), np.unique(units, return_inverse=True)[1]
    folds[plan.rows] = np.random.default_rng(seed).permutation(codes.max() + 1)[codes] % FOLDS
    return folds
