"""With no counterexamples, the concept images still say what must not matter."""

import numpy as np

from cdro.core.arrays import Floats, NamedArrays
from cdro.data.index import FOLDS
from cdro.training.calibration import calibrated
from cdro.training.discriminants import Regression, on_kernel
from cdro.training.heads import Heads, held_out, reader
from cdro.training.methods import Plan
from cdro.training.stacking import folds_of
from cdro.training.task import Task

STRENGTHS = 30, 10, 3, 1
COST = 0.009  # in held-out accuracy. Concept images that show the classes too would cost far more


def ignoring(task: Task, plan: Plan, concepts: NamedArrays, plain: Floats, seed: int) -> Heads:
    """Heads that ignore how the `concepts` vary, as firmly as keeps the plain model's accuracy.

    `plain` has its logits on the validation images. If no strength is that cheap, there are no heads.
    """
    rows, folds, judged = plan.rows, folds_of(task.index, plan, seed), plan.labels[plan.validation]
    labels, nuisance = plan.labels[rows], np.vstack([*concepts.values()])
    even = 1 / np.bincount(labels)[labels]
    regression = Regression.of(rows, even, folds[rows], labels, np.random.default_rng(seed))
    # The penalty shrinks the scores, until a fold's slight excess of one class would decide alone.
    seen = (regression.weights * (regression.folds != fold) for fold in range(FOLDS + 1))
    shares = [weights @ regression.targets / (weights.sum() + 1e-12) for weights in seen]
    for strength in STRENGTHS:
        rng = np.random.default_rng(seed)
        found = zip(
            on_kernel(task.inputs, regression, rng, nuisance, strength), shares, strict=True
        )
        heads = [head.then(np.eye(len(own)), -own) for head, own in found][-plan.heads :]
        logits = held_out(heads, reader(task.inputs), plan.validation, plan.folds, np.float32)
        if np.mean(logits.argmax(1) == judged) >= np.mean(plain.argmax(1) == judged) - COST:
            return calibrated(heads, logits, judged)
    return []
