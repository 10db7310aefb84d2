"""Least squares under Wasserstein DRO, for scikit-learn."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from cdro.core.arrays import Floats
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.dual import Tilt, solve
from cdro.wasserstein.inputs import validated


class LinearRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises the worst mean squared error over shifts of the features by at most `rho`.

    The cost of a move is its squared Euclidean length: at power 1 the worst case is infinite.
    `epsilon=0` is exact WDRO. Above 0 it is the entropic value with noise `sigma` (default:
    rho / sqrt(features)). Both have closed forms.
    """

    def __init__(
        self,
        rho: float = 0.01,
        epsilon: float = 0.0,
        *,
        sigma: float | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.rho, self.epsilon, self.sigma, self.fit_intercept = rho, epsilon, sigma, fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """The value grows with the error and the weights' length alone, so a ridge fit attains it."""
        points, targets = validated(self, X, y, dtype=np.float64, y_numeric=True)
        count, dimensions = points.shape
        ball = Ball.of(self.rho, self.epsilon, self.sigma, 2, math.sqrt(dimensions))
        centre, level = (a.mean(axis=0) * self.fit_intercept for a in (points, targets))
        left, lengths, right = np.linalg.svd(points - centre, full_matrices=False)
        kept = lengths > lengths[0] * max(points.shape) * np.finfo(float).eps
        left, lengths, right = left[:, kept], lengths[kept], right[kept]
        explained = left.T @ (targets - level)
        rest = np.square(targets - level - left @ explained).sum()

        def weights(log_ridge: float) -> Floats:
            return explained * lengths / (lengths**2 + math.exp(log_ridge))

        def risk(log_ridge: float) -> float:
            found = weights(log_ridge)
            error = (rest + np.square(explained - lengths * found).sum()) / count
            return squared_risk(error, math.hypot(*found), ball, dimensions)

        # The path has one minimum, but is flat at both ends, so a coarse pass comes first.
        ends = 2 * np.log(lengths[[-1, 0]]) if kept.any() else np.zeros(2)
        start = min(np.arange(ends[0] - 36, ends[1] + 36, 2), key=risk)
        best = minimize_scalar(risk, bounds=(start - 2, start + 2), options={"xatol": 1e-9})
        self.coef_, self.risk_ = weights(best.x) @ right, float(best.fun)
        self.intercept_ = float(level - self.coef_ @ centre)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validated(self, X, reset=False) @ self.coef_ + self.intercept_


def squared_risk(error: float, length: float, ball: Ball, dimensions: int) -> float:
    """The value, from the mean squared `error` and the weights' `length`."""
    if not ball.epsilon:
        return (math.sqrt(error) + ball.rho * length) ** 2
    half, prior, others = ball.epsilon / 2, ball.epsilon / (2 * ball.sigma**2), dimensions - 1
    # The Gaussian integral is finite only above this price, and the best price is well above it.
    floor = max(length**2 - prior + half / ball.budget, 0)

    def tilt_at(above: float) -> Tilt[None]:
        price = floor + above
        across, along = price + prior, price + prior - length**2  # epsilon / 2 over each variance
        pull = error * length**2
        spread = others * math.log1p(price / prior) + math.log(along / prior)
        soft_maximum = floor * ball.budget + error + pull / along - half * spread
        cost = pull / along**2 + half * (others / across + 1 / along)
        curvature = 2 * pull / along**3 + half * (others / across**2 + 1 / along**2)
        return Tilt(soft_maximum, cost, ball.epsilon * curvature, None)

    guess = math.sqrt(error) * length / ball.rho + half * dimensions / ball.budget
    return solve(tilt_at, ball, guess, guess).value
