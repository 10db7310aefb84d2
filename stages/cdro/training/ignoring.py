"""With no counterexamples, the concept images still say what must not matter."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import betainc

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.concepts.foreign import are_foreign
from cdro.core.arrays import PENULTIMATE, Floats, Ints
from cdro.core.moments import centred, means_by
from cdro.encoders.features import Features
from cdro.training.calibration import calibrated
from cdro.training.discriminants import Nuisance, Regression, on_kernel
from cdro.training.heads import Head, Heads, Scored, held_out, reader
from cdro.training.history import History
from cdro.training.methods import Plan
from cdro.training.settings import RobustTraining
from cdro.training.stacking import folds_of
from cdro.training.task import Task, Trained, finished, trained
from cdro.training.tradeoff import mixed

STRENGTHS = 30, 10  # where only weaker ones were cheap, they did harm
FIRM = 2  # times `max_cost`, for the firm way, which gives up all that the shortcut earned
MANY = 1000  # images. Its harm in trials was all with fewer
RIDGE, ERASED = 0.03, 1000  # penalties, on features of unit total variance
CHANCE = 0.05  # the p-value under which values move a head
GAIN = 0.009  # in accuracy. A linear head that gains more has found more of the shortcut than it erased


class Ignoring(NamedTuple):
    heads: Heads  # none, if no way was cheap enough
    names: tuple[str, ...] = ()  # of the concepts that they ignore
    nuisance: Nuisance | None = None  # if it was the firm way
    refused_cost: float | None = None
    halved: bool = False  # whether the plain heads have half of the say

    def in_place_of(self, erm: Trained, history: History) -> Trained:
        notes = {"ignored": [*self.names], "halved": self.halved, "refused_cost": self.refused_cost}
        return Trained(erm.model, history.model_copy(update=notes), self.heads)


def ignoring(
    task: Task, plan: Plan, concepts: EmbeddedConcepts, erm: Heads, settings: RobustTraining
) -> Ignoring:
    """Heads that ignore the `concepts`, in the firmest way that keeps the accuracy of `erm`.

    If their values hardly move it, there may be nothing to ignore, and it keeps half of the say.
    """
    on_validation = partial(
        held_out, read=reader(task.inputs), rows=plan.validation, folds=plan.folds, dtype=np.float32
    )
    plain, moved = on_validation(erm), any(_moves(erm[-1], own) for own in concepts.values())
    seed, refused = settings.seed, []
    rows, folds, judged = plan.rows, folds_of(task.index, plan, seed), plan.labels[plan.validation]
    labels, rng = plan.labels[rows], np.random.default_rng(seed)
    regression = Regression.of(rows, 1 / np.bincount(labels)[labels], folds[rows], labels, rng)
    for every, nuisance in _ways(task.inputs, regression, concepts, rng):
        heads = every[-plan.heads :]
        logits = on_validation(heads)
        lost = lost_by(logits, plain, judged)
        if (cost := cost_of(lost, judged)) > settings.max_cost * (FIRM if nuisance else 1):
            refused.append(cost)
        elif nuisance or lost.mean() >= -GAIN:
            found = calibrated(Scored(heads, logits), judged)
            if halved := not (nuisance or moved):
                found = mixed(found, Scored(erm, plain), judged)
            return Ignoring(found.heads, (*concepts,), nuisance, halved=halved)
    return Ignoring([], refused_cost=min(refused, default=None))


def _moves(head: Head, concept: EmbeddedConcept) -> bool:
    """An analysis of variance of its logits on the concept images, by their values."""
    logits = head.logits(concept.features)
    logits -= logits.mean(axis=1, keepdims=True)
    (images, classes), values = logits.shape, len(concept.values)
    within = centred(logits, concept.codes).var(axis=0).sum()
    degrees = np.array([images - values, values - 1]) * (classes - 1) / 2
    return bool(betainc(*degrees, within / (logits.var(axis=0).sum() + 1e-12)) < CHANCE)


def erasing(
    task: Task, plan: Plan, concepts: EmbeddedConcepts, settings: RobustTraining
) -> Trained:
    """The plan's linear head, on features that lack the differences between the `concepts`' values."""
    axes = orth(_between(concepts), 1e-6)
    rest = (np.eye(len(axes)) - axes @ axes.T).astype(np.float32)
    task = replace(task, inputs={PENULTIMATE: task.inputs[PENULTIMATE][:] @ rest})
    found = finished(task, trained(task, plan, settings))
    found.history.ignored = [*concepts]
    return found._replace(heads=[Head(head.weight @ rest, head.bias) for head in found.heads])


def _between(concepts: EmbeddedConcepts) -> Floats:
    """The covariance of the values' mean features."""
    means = (means_by(own.features[PENULTIMATE], own.codes) for own in concepts.values())
    return np.sum([np.cov(own.T) for own in means], axis=0)


def lost_by(logits: Floats, instead_of: Floats, labels: Ints) -> Floats:
    """For each image, 1 if only `logits` get it wrong, and -1 if only they get it right."""
    return 1.0 * (instead_of.argmax(axis=1) == labels) - (logits.argmax(axis=1) == labels)


def cost_of(lost: Floats, labels: Ints) -> float:
    """The accuracy lost, or a tenth of any one class's loss, which others' gains could hide."""
    return float(max(lost.mean(), means_by(lost[:, None], labels).max() / 10))


def _ways(
    features: Features, task: Regression, concepts: EmbeddedConcepts, rng: np.random.Generator
) -> Iterator[tuple[Heads, Nuisance | None]]:
    """Ignoring all that varies among the concept images, and then only how their values differ.

    The first does great harm if they show the classes, and in small folders.
    """
    shown = [concept.features[PENULTIMATE] for concept in concepts.values()]
    own = features[PENULTIMATE][task.rows].astype(float)
    foreign = len(own) >= MANY and all(are_foreign(images, own) for images in shown)
    for strength in STRENGTHS if foreign else ():
        nuisance = Nuisance(np.vstack(shown), strength)
        yield on_kernel(features, task, rng, nuisance), nuisance
    penalty = RIDGE * own.var(axis=0).sum() * np.eye(own.shape[1]) + ERASED * _between(concepts)
    yield [Head(*linear) for linear in task.solve(own, penalty)], None
