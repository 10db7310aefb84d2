"""The Weber location problem under Wasserstein DRO, for scikit-learn."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError, reworded
from cdro.wasserstein.ball import Ball, check_numbers
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.inputs import validated

SOFTNESS = (1e-2, 1e-4, 1e-6, 1e-8)  # the distance's corner at each site, sharpened in turn


class Weber(BaseEstimator):  # type: ignore[misc]
    """The place, `position_`, that minimises the worst mean of weight * distance to the sites.

    Sites and weights shift by at most `rho`, at a cost of (|site's move| + kappa * |weight's|) ** 2.
    A label weight spelt in `cost` replaces `kappa`, and with an NC cost the weights stay fixed.
    """

    def __init__(self, rho: float = 0.1, kappa: float = 10.0, *, cost: str = "t-NLC-2-2") -> None:
        self.rho, self.kappa, self.cost = rho, kappa, cost

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """`X` is (sites, coordinates), and `y` their weights: 1 each if absent."""
        sites, weights = self._sites(X, y, reset=True)
        check_numbers(kappa=self.kappa)
        if not self.kappa:
            raise CdroError("kappa should be above 0, or the weights would grow for free.")
        cost = Cost.parse(self.cost, self.kappa)
        ball = Ball.of(self.rho, 0, None, cost.power, 1)
        if cost.norm != 2 or (cost.label_weight and cost.power == 1):
            cause = (
                "Weber needs the 2-norm, and power 2 if weights move: at 1 the risk is infinite."
            )
            raise CdroError(cause, "Make cost t-NLC-2-2, t-NC-2-2 or t-NC-1-2.")
        centre = sites.mean(axis=0)
        unit = math.sqrt(sites.var(axis=0).sum()) or ball.rho or 1

        def graded(place: Floats, softness: float, scale: float) -> tuple[float, Floats]:
            offsets = unit * place - (sites - centre)
            distances = np.sqrt(np.square(offsets).sum(axis=1) + (unit * softness) ** 2)
            further, heavier = _worst_shift(distances, weights, ball, cost.label_weight)
            pulls = (weights + heavier) / len(sites) / scale
            return pulls @ (distances + further), unit * (pulls / distances) @ offsets

        place, options = np.zeros_like(centre), {"gtol": 1e-10, "ftol": 1e-15}
        scale = graded(place, 1, 1)[0] or 1
        for softness in SOFTNESS:
            place = minimize(graded, place, (softness, scale), "L-BFGS-B", True, options=options).x
        self.coef_ = self.position_ = centre + unit * place
        self.risk_ = float(graded(place, 1e-15, 1)[0])
        return self

    def _sites(self, X: ArrayLike, y: ArrayLike | None, *, reset: bool) -> tuple[Floats, Floats]:
        if y is None:
            sites = validated(self, X, dtype=np.float64, reset=reset)
            return sites, np.ones(len(sites))
        sites, labels = validated(self, X, y, dtype=np.float64, reset=reset)
        with reworded():
            weights = check_array(labels, dtype=np.float64, ensure_2d=False, input_name="y")
        if weights.min() < 0:
            raise CdroError(f"y is the sites' weights, 0 or more, and holds {weights.min():g}.")
        return sites, weights

    def eval(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """The mean weighted distance to these sites, unshifted."""
        check_is_fitted(self)
        sites, weights = self._sites(X, y, reset=False)
        return float(np.mean(weights * np.linalg.norm(sites - self.position_, axis=1)))

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        return -self.eval(X, y)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _worst_shift(
    distances: Floats, weights: Floats, ball: Ball, kappa: float | None
) -> tuple[Floats, Floats]:
    """How much further off each site moves, and how much heavier it grows."""
    if kappa is None or not ball.rho:
        shares = weights if ball.power == 2 else 1.0 * (weights == weights.max())
        size = np.linalg.norm(shares, ball.power) / len(shares) ** (1 / ball.power)
        return ball.rho * shares / (size or 1), np.zeros_like(weights)
    # In the cost's units the loss is a rectangle's area. A move lengthens its shorter side first.
    heights = kappa * weights
    longer, both = np.maximum(distances, heights), distances + heights

    def moves(log_price: float) -> Floats:
        """The price is that above 1/2, at which a square would grow for ever."""
        price = math.exp(log_price)
        return np.maximum(longer / (price + 0.5), both / (2 * price))

    def overspent(log_price: float) -> float:
        return math.log(np.square(moves(log_price)).mean() / ball.budget)

    middle = math.log(np.square(both).mean() / ball.budget) / 2
    lengths = moves(brentq(overspent, middle - 1, middle + 1, xtol=1e-14))
    further = ((lengths + heights - distances) / 2).clip(0, lengths)
    return further, (lengths - further) / kappa
