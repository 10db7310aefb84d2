"""Where a robust head settles: between its worst group's accuracy and the average."""

import numpy as np
from scipy.special import expit, logsumexp

from cdro.core.arrays import Floats, Ints
from cdro.training.calibration import calibrated
from cdro.training.heads import Heads, Scored
from cdro.training.methods import Plan

Point = tuple[float, float, float]
BLUR, NEAR = 0.25, 0.01  # of a calibrated logit, and of accuracy: what counts as a tie


def levelled(heads: Heads, logits: Floats, plan: Plan) -> Heads:
    """With offsets to the classes' logits that raise the worst group of a separate validation split.

    Accuracies are smoothed, and an offset has a price that is higher the smaller the groups are.
    """
    from scipy.optimize import minimize

    assert plan.judged
    labels, own = plan.labels[plan.validation], np.eye(logits.shape[1], dtype=bool)
    groups = np.unique(plan.judged.ids[plan.validation], return_inverse=True)[1]

    def shortfall(offsets: Floats) -> float:
        moved = logits + offsets
        margins = moved[own[labels]] - np.where(own[labels], -np.inf, moved).max(axis=1)
        accuracies = np.bincount(groups, expit(margins / BLUR)) / np.bincount(groups)
        return float(NEAR * logsumexp(-accuracies / NEAR) + 2 * plan.noise**2 * offsets @ offsets)

    offsets = minimize(shortfall, np.zeros(len(own)), method="L-BFGS-B", options={"maxiter": 20}).x
    return [head.then(np.eye(len(own)), offsets) for head in heads]


def traded(robust: Scored, plain: Scored, plan: Plan, share: float) -> tuple[Heads, list[Point]]:
    """Robust heads with that `share` of the logits of plain ones, and the curve over all shares."""
    rows, labels, curve = plan.validation, plan.labels[plan.validation], []
    if groups := plan.judged:
        # The average has groups mixed as in training, however they are in validation.
        weights = (groups.sizes(plan.rows) / groups.sizes(rows).clip(1))[groups.ids[rows]] + 1e-9
        for own in sorted({*(step / 10 for step in range(11)), share}):
            right = ((1 - own) * robust.logits + own * plain.logits).argmax(axis=1) == labels
            average = float(np.average(right, weights=weights))
            curve.append((own, average, plan.score(rows, right)[0]))
    return (mixed(robust, plain, labels, share) if share else robust).heads, curve


def mixed(first: Scored, second: Scored, labels: Ints, share: float = 0.5) -> Scored:
    """Heads on the same features, with that `share` of the second, and calibrated."""
    heads = [a * (1 - share) + b * share for a, b in zip(first.heads, second.heads, strict=True)]
    return calibrated(Scored(heads, (1 - share) * first.logits + share * second.logits), labels)
