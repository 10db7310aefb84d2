"""The worst-case cross-entropy of a linear model with more than two classes.

Each function gives the value, and its gradients in the logits and, apart from them, in the weights.
"""

import numpy as np
from numpy.random import RandomState
from scipy.spatial.distance import pdist, squareform
from scipy.special import log_softmax, logsumexp

from cdro.core.arrays import Floats, Ints
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.dual import normalise, solve_sampled

NARROW = (1, 1, 1, 0.8, 0.6, 0.3, 0.1, 0.01)
Graded = tuple[float, Floats, Floats]


def exact(logits: Floats, weights: Floats, labels: Ints, rho: float, softness: float) -> Graded:
    """The mean loss, plus rho times the largest distance between two classes' weights.

    That maximum has corners, so it is rounded off by `softness`, which a fit takes toward 0.
    """
    log_shares, rows = log_softmax(logits, axis=1), np.arange(len(labels))
    by_logit = np.exp(log_shares)
    by_logit[rows, labels] -= 1
    distances = np.sqrt(pdist(weights, "sqeuclidean") + softness**2)
    shares = distances[None] / softness
    largest = softness * normalise(shares)[0]
    links = squareform(shares[0] / distances)
    by_weight = links.sum(axis=1)[:, None] * weights - links @ weights
    return rho * largest - log_shares[rows, labels].mean(), by_logit / len(labels), rho * by_weight


class Entropic:
    """The entropic value over one fixed set of sampled moves.

    Gaussian noise is the same in every direction, so a move is drawn within the weights' span, and
    the rest of it only as a length. The fit then cannot dodge the samples by turning the weights.
    At small epsilon the worst case leaves most points still and moves a few far. The noise itself
    would draw neither, so both are drawn on purpose and weighted down.
    """

    def __init__(self, ball: Ball, shape: tuple[int, int], samples: int, rng: RandomState) -> None:
        pairs, span, others = (samples + 1) // 2, min(shape), shape[1] - min(shape)
        # Widths in sigmas, out to where a move is less likely than any loss could make up for.
        widest = 1 + (10 / ball.epsilon / span) ** 0.5
        widths = np.r_[NARROW, np.geomspace(1, widest, len(NARROW))]
        rungs, rest_widths = np.arange(pairs) % len(widths), widths.clip(max=1)
        half = rng.normal(size=(pairs, span)) * widths[rungs, None]
        along = np.square(half).sum(axis=1, keepdims=True)
        across = rng.gamma(others / 2, 2, (pairs, 1)) * rest_widths[rungs, None] ** 2
        densities = -(along / widths**2 + across / rest_widths**2) / 2
        densities -= span * np.log(widths) + others * np.log(rest_widths)
        self.log_weights = log_softmax(np.tile(densities[:, 0] - logsumexp(densities, axis=1), 2))
        half, squares = ball.sigma * half, ball.sigma**2 * (along + across)[:, 0]
        self.moves, self.costs = np.r_[half, -half], np.r_[squares, squares] ** (ball.power / 2)
        self.ball, self.price = ball, 0.0

    def __call__(self, logits: Floats, weights: Floats, labels: Ints) -> Graded:
        wide, rows = weights.shape[1] > weights.shape[0], np.arange(len(labels))
        left, lengths, right = np.linalg.svd(weights, full_matrices=False)
        shifts = self.moves @ ((left * lengths) @ left.T if wide else weights.T)
        logits, shifts = (a - a.max(axis=1, keepdims=True) for a in (logits, shifts))
        exponentials, factors = np.exp(logits), np.exp(shifts)
        totals = exponentials @ factors.T + 1e-300  # (points, samples)
        losses = np.log(totals) - logits[rows, labels][:, None] - shifts.T[labels]
        solution = solve_sampled(losses, self.costs, self.ball, self.price, self.log_weights)
        value, self.price, _, law = solution

        targets, scaled = np.eye(len(weights))[labels], law / totals
        by_logit = (exponentials * (scaled @ factors) - targets) / len(labels)
        by_shift = factors * (scaled.T @ exponentials) - law.T @ targets
        by_weight = by_shift.T @ self.moves / len(labels)
        if wide:  # back through the square root of weights @ weights.T
            inner = left.T @ (by_weight + by_weight.T) @ left
            by_weight = left @ (inner * lengths / (lengths[:, None] + lengths + 1e-300)) @ right
        return value, by_logit, by_weight
