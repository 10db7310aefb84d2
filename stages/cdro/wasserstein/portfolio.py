"""A mean-CVaR portfolio under Wasserstein DRO, for scikit-learn."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError, reworded
from cdro.wasserstein.ball import Ball, check_numbers
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.inputs import validated
from cdro.wasserstein.programme import Programme


class Portfolio(BaseEstimator):  # type: ignore[misc]
    """Shares that minimise the worst mean loss plus `eta` times the mean of the worst `alpha` of the
    losses (the CVaR), over shifts of the assets' returns by at most `rho`.

    The shares, `coef_`, are at least 0 and sum to 1. `tau_` is the loss at which the CVaR's tail
    starts. With `C` and `d`, returns r stay where `C @ r <= d`.
    """

    def __init__(
        self,
        rho: float = 0.01,
        eta: float = 0.0,
        alpha: float = 0.95,
        C: ArrayLike | None = None,
        d: ArrayLike | None = None,
        *,
        cost: str = "t-NC-1-1",
    ) -> None:
        self.rho, self.eta, self.alpha, self.C, self.d, self.cost = rho, eta, alpha, C, d, cost

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """`X` is (periods, assets). This is Mohajerin Esfahani and Kuhn's programme."""
        returns = validated(self, X, dtype=np.float64)
        cost = Cost.parse(self.cost).without_labels("Portfolio")
        rho = Ball.of(self.rho, 0, None, cost.power, 1).rho
        check_numbers(eta=self.eta, alpha=self.alpha)
        if not 0 < self.alpha <= 1:
            raise CdroError(f"alpha should be above 0 and at most 1, and not {self.alpha!r}.")
        # The solver's tolerances are absolute, so it works in units of the largest return.
        unit, (count, assets) = abs(returns).max() or 1, returns.shape
        walls, room = self._support(returns, cost)
        plan = Programme(shares=assets, tau=1, price=1, worst=count, pushes=2 * room.size)
        shares, tau, price, worst, pushes = plan.variables
        plan.allow_negative(tau, worst)

        # The loss is the larger of two lines in the portfolio's return and tau.
        steep, each = 1 + self.eta / self.alpha, sparse.csr_array(np.ones((count, 1)))
        for piece, (slope, level) in enumerate([(1, self.eta), (steep, 1 + self.eta - steep)]):
            line = -slope * sparse.csr_array(returns / unit) @ shares + level * each @ tau
            if room.size:
                push = pushes[piece * room.size : (piece + 1) * room.size]
                line += sparse.block_diag(list(room[:, None] / unit)) @ push
                pulls = sparse.kron(sparse.eye_array(count), walls.T) @ push
                pulls += slope * sparse.vstack([shares] * count)
                plan.bound_dual_norms(pulls, price, assets, cost.norm)
            plan.at_most_zero(line - worst)
        if not room.size:
            # At power 1 only the steeper line counts. At 2 it is their root mean square.
            mixed = math.sqrt(self.alpha * steep**2 + 1 - self.alpha)
            slope = steep if cost.power == 1 else mixed
            plan.bound_dual_norms(slope * shares, price, assets, cost.norm)

        value, found = plan.minimise(rho / unit * price + each.T @ worst / count, sums_to_1=shares)
        self.coef_, self.risk_ = (shares @ found).clip(0), value * unit
        self.tau_ = self._threshold(-returns @ self.coef_)
        return self

    def _support(self, returns: Floats, cost: Cost) -> tuple[Floats, Floats]:
        """C, and each period's distance below d."""
        count, assets = returns.shape
        if self.C is None and self.d is None:
            return np.zeros((0, assets)), np.zeros((count, 0))
        with reworded("C and d: ", TypeError):
            walls, limits = np.asarray(self.C, float), np.asarray(self.d, float).ravel()
        if walls.shape != (len(limits), assets) or not np.isfinite(np.append(walls, limits)).all():
            advice = f"Give C a row for each of d, and a column for each of the {assets} assets."
            raise CdroError("C and d should be finite arrays that match.", advice)
        if cost.power != 1:
            raise CdroError("C and d work at power 1 only.", "Use a cost like t-NC-1-1.")
        room = limits - returns @ walls.T
        if (outside := (room < -1e-9 * abs(limits).max(initial=1)).any(axis=1)).any():
            cause = f"{outside.sum()} of {count} rows of X break C @ returns <= d."
            raise CdroError(cause, f"Raise d, or drop them. The first is row {outside.argmax()}.")
        return walls, room.clip(0)

    def _threshold(self, losses: Floats) -> float:
        return float(np.quantile(losses, 1 - self.alpha, method="inverted_cdf"))

    def eval(self, X: ArrayLike) -> float:
        """The mean loss on these returns, unshifted, plus `eta` times their CVaR."""
        check_is_fitted(self)
        losses = -validated(self, X, reset=False) @ self.coef_
        tau = self._threshold(losses)
        return float(losses.mean() + self.eta * (tau + (losses - tau).clip(0).mean() / self.alpha))

    def score(self, X: ArrayLike, y: None = None) -> float:
        return -self.eval(X)
