"""The worst-case logistic loss of a linear model with two classes, under the Euclidean cost."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cdro.core.arrays import Floats, chunks
from cdro.core.errors import CdroError
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.dual import Tilt, normalise, solve
from cdro.wasserstein.quadrature import nodes

BLOCK = 2**15  # numbers worked on at once, which stay in the CPU's cache


def logistic_risk(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    rho: float,
    epsilon: float,
    sigma: float | None = None,
    power: int = 1,
    intercept: float = 0.0,
) -> float:
    """The entropic WDRO value of the model `X @ theta + intercept`, or the exact one at epsilon 0.

    Labels are 0 and 1, or -1 and 1. `sigma` defaults to rho / sqrt(features).
    """
    weights, points, labels = np.ravel(theta), np.asarray(X, float), np.ravel(y)
    if points.shape != (len(labels), len(weights)) or not points.size:
        cause = f"X should be ({len(labels)}, {len(weights)}), and is {points.shape}."
        raise CdroError(cause, "Give it a row for each of y, and a column for each of theta.")
    if not any(np.isin(labels, pair).all() for pair in ((0, 1), (-1, 1))):
        raise CdroError(f"y should hold 0 and 1, or -1 and 1, and holds {np.unique(labels)[:5]}.")
    margins = np.where(labels == 1, 1, -1) * (points @ weights + intercept)
    if not np.isfinite(margins).all():
        raise CdroError("X, theta and intercept should be finite.")
    risk = Risk(Ball.of(rho, epsilon, sigma, power, math.sqrt(len(weights))), len(weights))
    return risk(margins, math.hypot(*weights))[0]


def softplus(x: Floats) -> Floats:
    """Several times faster than `np.logaddexp(0, x)`."""
    result = np.maximum(x, 0)
    curved = abs(x) < 37
    result[curved] = np.log1p(np.exp(x[curved]))
    return result


class Risk:
    """The value as a function of the margins and of the weights' length.

    Each call starts its search from the last one's price, which is near during a fit.
    """

    def __init__(self, ball: Ball, dimensions: int, *, gradients: bool = False) -> None:
        if not ball.epsilon and ball.power != 1:
            advice = "Give an epsilon above 0."
            raise CdroError("The exact logistic value is known at power 1 only.", advice)
        self.ball, self.dimensions, self.gradients = ball, dimensions, gradients
        self.price: float | None = None

    def __call__(self, margins: Floats, length: float) -> tuple[float, Floats, float]:
        """The value, and with `gradients` its derivatives in the margins and in the length."""
        ball, losses = self.ball, softplus(-margins)
        if not ball.epsilon:
            value = float(losses.mean() + ball.rho * length)
            return value, np.expm1(-losses) / len(losses), ball.rho
        if ball.power == 1:
            # Moves come only as far as the price lies below the length, times sigma^2 / epsilon.
            pull = ball.epsilon / ball.sigma**2
            typical = np.median(abs(margins)) + ball.epsilon
            stride = pull * ball.rho + math.sqrt(2 * pull * typical)
            start = max(length - stride / 2, 0)
        else:
            start = length / (4 * ball.rho)
            stride = start / 2 + ball.epsilon / ball.budget
        if self.price is not None and (ball.power == 2 or self.price > start - stride):
            start = self.price
        tilt_at = partial(self._tilt, margins, length)
        value, self.price, _, (by_margin, by_length) = solve(tilt_at, ball, start, stride)
        return float(value), by_margin, by_length

    def _tilt(self, margins: Floats, length: float, price: float) -> Tilt[tuple[Floats, float]]:
        along, log_weights, cost, squared_cost = nodes(self.ball, price, length, self.dimensions)
        logs, means, squares, by_margin, by_length = np.zeros((5, len(margins)))
        for part in chunks(len(margins), max(BLOCK // len(along), 1)):
            losses = softplus(length * along - margins[part, None])
            law = losses / self.ball.epsilon + log_weights
            logs[part] = normalise(law)
            means[part], squares[part] = law @ cost, law @ squared_cost
            if self.gradients:
                law *= np.expm1(-losses) / len(margins)
                by_margin[part], by_length[part] = law.sum(axis=1), law @ -along
        variance = (squares - means**2).mean()
        gradients = by_margin, by_length.sum()
        return Tilt(self.ball.epsilon * logs.mean(), means.mean(), variance, gradients)
