"""With no counterexamples, the concept images still say what must not matter."""

import numpy as np

from cdro.core.arrays import Floats, NamedArrays
from cdro.training.calibration import calibrated
from cdro.training.discriminants import Nuisance, Regression, on_kernel
from cdro.training.heads import Heads, held_out, reader
from cdro.training.methods import Plan
from cdro.training.stacking import folds_of
from cdro.training.task import Task

STRENGTHS = 30, 10  # where only weaker ones were cheap, they did harm
COST = 0.009  # in held-out accuracy. Concept images that show the classes too would cost far more


def ignoring(
    task: Task, plan: Plan, concepts: NamedArrays, plain: Floats, seed: int
) -> tuple[Heads, Nuisance | None]:
    """Heads that ignore how the `concepts` vary, as firmly as keeps the plain model's accuracy.

    `plain` has its logits on the validation images. If no strength is that cheap, there are no heads.
    """
    rows, folds, judged = plan.rows, folds_of(task.index, plan, seed), plan.labels[plan.validation]
    labels, rng = plan.labels[rows], np.random.default_rng(seed)
    regression = Regression.of(rows, 1 / np.bincount(labels)[labels], folds[rows], labels, rng)
    for strength in STRENGTHS:
        nuisance = Nuisance(np.vstack([*concepts.values()]), strength)
        heads = on_kernel(task.inputs, regression, rng, nuisance)[-plan.heads :]
        logits = held_out(heads, reader(task.inputs), plan.validation, plan.folds, np.float32)
        if np.mean(logits.argmax(1) == judged) >= np.mean(plain.argmax(1) == judged) - COST:
            return calibrated(heads, logits, judged), nuisance
    return [], None
