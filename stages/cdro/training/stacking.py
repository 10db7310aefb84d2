"""The stacked head: a layer that `method` trains on the held-out scores of two discriminants."""

from dataclasses import replace
from functools import partial

import numpy as np

from cdro.core.arrays import PENULTIMATE, Floats, Ints
from cdro.data.index import Index
from cdro.training.discriminants import (
    LINEAR_IMAGES,
    Nuisance,
    Regression,
    across_depths,
    on_kernel,
)
from cdro.training.heads import Heads, held_out, reader
from cdro.training.methods import Plan
from cdro.training.settings import RobustTraining, Training
from cdro.training.task import Task, Trained, finished, trained
from cdro.training.tradeoff import levelled

MOST_GROUPS, FEWEST = 200, 5
# How the layer over the discriminants trains. Its inputs are held out, so little is memorised.
LAYER = {"optimizer": "adamw", "lr": 6e-3, "weight_decay": 0.5, "steps": 300, "epochs": None}
LAYER |= {"batch_size": 1024, "schedule": "cosine", "select": "last"}
ROBUST_LAYER = {"borrow": 0.7, "adjustment": 0, "step_size": 0.05}
MARGIN = 0.4  # of a standard error


def best_head(
    task: Task, plan: Plan, settings: Training, nuisance: Nuisance | None = None
) -> Trained:
    """The stacked head, where there can be one, unless the linear one is clearly better.

    With a `nuisance`, the groups are in doubt, and so is that comparison.
    """
    trainer = trained(task, plan, settings)
    linear, ids = finished(task, trainer), plan.groups.ids if plan.groups else plan.labels
    many = len(np.unique(ids[plan.rows])) > MOST_GROUPS
    if settings.head == "linear" or many or dict(settings).get("rho"):
        return linear
    classes = len(task.index.classes)
    if plan.groups and not nuisance and plan.groups.counterexamples(classes, plan.rows) < FEWEST:
        return linear  # a more flexible head would only find more shortcut
    first, scores = _discriminants(task, plan, ids, settings.seed, nuisance)
    on_scores, rows = replace(task, inputs={PENULTIMATE: scores}), plan.validation
    logits = partial(held_out, read=reader(on_scores.inputs), rows=rows, folds=plan.folds)
    _, history, heads, _ = _layer(on_scores, plan, settings)
    if plan.judged and plan.folds is None and settings.select == "best":
        heads = levelled(heads, logits(heads), plan)
    ours = plan.score(rows, logits(heads).argmax(axis=1) == plan.labels[rows])[0]
    if not nuisance and plan.score(rows, trainer.correct(rows))[0] - ours > MARGIN * plan.noise:
        return linear
    history.stacked, layers = True, [heads]
    if plan.weights is not None:
        layers.append(_layer(on_scores, replace(plan, weights=None, robust=False), settings).heads)
    whole = [[a.then(b.weight, b.bias) for a, b in zip(first, own, strict=True)] for own in layers]
    return Trained(replace(linear.model, head=whole[0][-1]), history, *whole)


def _layer(task: Task, plan: Plan, settings: Training) -> Trained:
    robust = ROBUST_LAYER | ({"borrow": 0} if plan.weights is None else {})
    own = settings.model_copy(
        update=LAYER | (robust if isinstance(settings, RobustTraining) else {})
    )
    return finished(task, trained(task, replace(plan, by_errors=True), own))


def _discriminants(
    task: Task, plan: Plan, ids: Ints, seed: int, nuisance: Nuisance | None
) -> tuple[Heads, Floats]:
    """Their scores for each of `ids`: as heads to match the plan's, and held out for every image."""
    rng, folds, features = (
        np.random.default_rng(seed),
        folds_of(task.index, plan, seed),
        task.inputs,
    )
    weights = np.ones(len(plan.rows)) if plan.weights is None else plan.weights
    sample = partial(Regression.of, plan.rows, weights, folds[plan.rows], ids[plan.rows], rng)
    heads = on_kernel(features, sample(), rng, nuisance)
    if not nuisance:  # a linear head over so many features finds a way round any penalty
        first, second = np.hsplit(np.eye(2 * len(heads[0].bias)), 2)
        kinds = zip(across_depths(features, sample(LINEAR_IMAGES)), heads, strict=True)
        heads = [linear.then(first) + curved.then(second) for linear, curved in kinds]
    rows, scores = (
        np.union1d(plan.rows, plan.validation),
        np.zeros((len(ids), len(heads[0].bias)), "f"),
    )
    scores[rows] = held_out(heads, reader(features), rows, folds, np.float32)
    return heads[-plan.heads :], scores


def folds_of(index: Index, plan: Plan, seed: int) -> Ints:
    return index.random_folds(plan.rows, seed) if plan.folds is None else plan.folds
