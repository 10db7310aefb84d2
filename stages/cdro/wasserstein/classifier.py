"""Logistic regression under Wasserstein DRO, for scikit-learn."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from cdro.core.arrays import Array, Floats, Ints
from cdro.core.errors import CdroError
from cdro.wasserstein import multiclass
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.inputs import validated
from cdro.wasserstein.logistic import Risk
from cdro.wasserstein.multiclass import Graded

Objective = Callable[[Floats, Floats], Graded]  # of the logits and the weights
SOFTNESS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # the exact penalty's corners, sharpened in turn


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises the worst mean log loss over shifts of the features by at most `rho`.

    The cost of a move is its Euclidean length to the `power`. `epsilon=0` is exact WDRO, at power 1.
    Above 0 it is the entropic value with noise `sigma` (default: rho / sqrt(features)), which for
    more than two classes is taken over `n_samples` moves drawn from `random_state`.
    """

    def __init__(
        self,
        rho: float = 0.01,
        epsilon: float = 0.0,
        *,
        sigma: float | None = None,
        power: int = 1,
        fit_intercept: bool = True,
        n_samples: int = 512,
        max_iter: int = 2000,
        random_state: int | None = 0,
    ) -> None:
        self.rho, self.epsilon, self.sigma, self.power = rho, epsilon, sigma, power
        self.fit_intercept, self.n_samples = fit_intercept, n_samples
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, targets = validated(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise CdroError(f"y has one class only, {self.classes_[0]}. A classifier needs two.")
        shape = 1 if len(self.classes_) == 2 else len(self.classes_), points.shape[1]
        ball = Ball.of(self.rho, self.epsilon, self.sigma, self.power, math.sqrt(shape[1]))

        # The search runs on standardised features, so that their units do not slow it.
        centre = points.mean(axis=0) * self.fit_intercept
        scale = np.sqrt(np.square(points - centre).mean(axis=0) + ball.rho**2) + 1e-12
        design = np.c_[(points - centre) / scale, np.full(len(points), float(self.fit_intercept))]

        def graded(flat: Floats, objective: Objective) -> tuple[float, Floats]:
            both = flat.reshape(shape[0], -1)
            value, by_logit, by_weight = objective(design @ both.T, both[:, :-1] / scale)
            gradients = by_logit.T @ design
            gradients[:, :-1] += by_weight / scale
            return value, gradients.ravel()

        flat, self.n_iter_ = np.zeros(shape[0] * (shape[1] + 1)), 0
        options = {"maxiter": self.max_iter, "gtol": 1e-6, "ftol": 1e-10 if ball.epsilon else 1e-13}
        for objective in self._objectives(ball, labels, shape, 1 / max(ball.rho, scale.mean())):
            found = minimize(graded, flat, (objective,), "L-BFGS-B", jac=True, options=options)
            flat, self.n_iter_ = found.x, self.n_iter_ + found.nit
        if found.nit >= self.max_iter:
            warnings.warn("It stopped at max_iter. Raise that.", ConvergenceWarning, stacklevel=2)
        both = flat.reshape(shape[0], -1)
        self.coef_, self.risk_ = both[:, :-1] / scale, float(found.fun)
        self.intercept_ = both[:, -1] - self.coef_ @ centre
        return self

    def _objectives(
        self, ball: Ball, labels: Ints, shape: tuple[int, int], unit: float
    ) -> list[Objective]:
        """Those to minimise in turn, each from where the last ended. `unit` is a typical weight."""
        risk = Risk(ball, shape[1], gradients=True)
        softnesses = [0.0] if ball.epsilon else [unit * softness for softness in SOFTNESS]
        if shape[0] == 1:
            return [partial(_binary, risk, 2.0 * labels - 1, softness) for softness in softnesses]
        if ball.epsilon:
            rng = check_random_state(self.random_state)
            return [partial(multiclass.Entropic(ball, shape, self.n_samples, rng), labels=labels)]
        exact = partial(multiclass.exact, labels=labels, rho=ball.rho)
        return [partial(exact, softness=softness) for softness in softnesses]

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        logits = validated(self, X, reset=False) @ self.coef_.T + self.intercept_
        return logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: ArrayLike) -> Floats:
        logits = self.decision_function(X)
        return softmax(np.c_[np.zeros_like(logits), logits] if logits.ndim == 1 else logits, axis=1)

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _binary(risk: Risk, signs: Floats, softness: float, logits: Floats, weights: Floats) -> Graded:
    length = math.hypot(*weights[0], softness)
    value, by_margin, by_length = risk(signs * logits[:, 0], length)
    return value, (signs * by_margin)[:, None], by_length * weights / (length + 1e-300)
