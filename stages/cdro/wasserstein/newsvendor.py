"""The newsvendor's order under Wasserstein DRO, for scikit-learn."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError
from cdro.wasserstein.ball import Ball, check_numbers
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.inputs import validated


class NewsVendor(BaseEstimator):  # type: ignore[misc]
    """The stock, `coef_`, that minimises the worst mean of k * stock - u * min(stock, demand).

    A unit costs `k` and sells at `u`. Demand shifts by at most `rho`, and never falls below 0.
    """

    def __init__(
        self, rho: float = 0.01, k: float = 5, u: float = 7, cost: str = "t-NC-1-2"
    ) -> None:
        self.rho, self.k, self.u, self.cost = rho, k, u, cost

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """`X` is (days, 1). With more columns, a day's demand is its row's mean."""
        demand = self._demand(X, reset=True)
        ball = Ball.of(
            self.rho, 0, None, Cost.parse(self.cost).without_labels("NewsVendor").power, 1
        )
        check_numbers(k=self.k, u=self.u)
        if self.u <= self.k:
            stock, risk = 0.0, 0.0
        elif ball.power == 1 or not ball.rho:
            # Each unit that demand falls loses one sale, until none is left.
            stock, risk = self._best(demand)
            risk += self.u * ball.rho
        else:
            stock, risk = self._squared(demand, ball)
        self.coef_, self.risk_ = (stock, risk) if risk < 0 else (0.0, 0.0)
        return self

    def _squared(self, demand: Floats, ball: Ball) -> tuple[float, float]:
        """At a price u / (2 * drop) on squared moves, a day that falls does so by `drop`, or to 0."""

        def at(log_drop: float) -> tuple[float, float]:
            drop = ball.rho * math.exp(log_drop)
            fall = demand.clip(max=drop)
            stock, risk = self._best(demand - fall + fall**2 / (2 * drop))
            return stock, risk + self.u * ball.budget / (2 * drop)

        # The drop is rho or more. Past the largest demand, the risk only tends to 0.
        bounds = 0, math.log1p(demand.max() / ball.rho)
        return at(minimize_scalar(lambda t: at(t)[1], bounds=bounds, options={"xatol": 1e-10}).x)

    def _best(self, demand: Floats) -> tuple[float, float]:
        stock = float(np.quantile(demand, 1 - self.k / self.u, method="inverted_cdf"))
        return stock, self._loss(stock, demand)

    def _loss(self, stock: float, demand: Floats) -> float:
        return float(self.k * stock - self.u * demand.clip(max=stock).mean())

    def _demand(self, X: ArrayLike, *, reset: bool) -> Floats:
        table = validated(self, X, dtype=np.float64, reset=reset)
        if table.min() < 0:
            cause = f"Negative values in data: X is demand, and holds {table.min():g}."
            raise CdroError(cause, "Clip it at 0.")
        return table.mean(axis=1)

    def eval(self, X: ArrayLike) -> float:
        """The mean loss on this demand, unshifted."""
        check_is_fitted(self)
        return self._loss(self.coef_, self._demand(X, reset=False))

    def score(self, X: ArrayLike, y: None = None) -> float:
        return -self.eval(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
