"""Solving for lambda, the price of a move.

The entropic value is the least, over lambda >= 0, of

    lambda * budget + mean(epsilon * log E exp((loss - lambda * cost) / epsilon)).

That is convex. Its slope is the budget less the mean cost under the tilted law, which weighs each
move by the exponential, and its curvature is that cost's variance over epsilon.
"""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError
from cdro.wasserstein.ball import Ball

Detail = TypeVar("Detail")
STEPS = 200
PATIENCE = 12  # Newton's steps with no bracket, after which rounding may be what keeps them short
GAP = 1e-8  # relative, between the value and its proven lower bound


class Tilt(NamedTuple, Generic[Detail]):
    """Means over the data at one price."""

    soft_maximum: float  # the second term above
    cost: float
    variance: float
    detail: Detail


class Solution(NamedTuple, Generic[Detail]):
    value: float
    price: float
    slope: float
    detail: Detail


def solve(
    tilt_at: Callable[[float], Tilt[Detail]], ball: Ball, price: float, stride: float
) -> Solution[Detail]:
    """The least value, searched for from `price`."""
    return min(bracket(tilt_at, ball, price, stride), key=lambda end: end.value)


def bracket(
    tilt_at: Callable[[float], Tilt[Detail]],
    ball: Ball,
    price: float,
    stride: float,
    tolerance: float = 0,
) -> tuple[Solution[Detail], Solution[Detail]]:
    """Solutions just below and above the best price, or one at it twice. `tolerance` is relative.

    Newton's method from `price`, moving at most a growing `stride` until it has a bracket. At small
    epsilon the function is all but piecewise linear, and Newton's steps fail. Where the bracket's
    two tangents cross is then the better guess, and it bounds the value from below.
    """
    low = high = None
    last_gap = math.inf
    for step in range(STEPS):
        soft_maximum, cost, variance, detail = tilt_at(price)
        here = Solution(price * ball.budget + soft_maximum, price, ball.budget - cost, detail)
        # On the cost's logarithm, which is much nearer to a line than the cost is.
        newton = math.log(cost / ball.budget + 1e-300) * cost * ball.epsilon / max(variance, 1e-200)
        if cost < 1e-100 * ball.budget:  # the floor in `normalise`, which has no slope to follow
            newton = -math.inf
        enough = tolerance * abs(here.value)
        level = abs(here.slope) < 1e-6 * ball.budget or (price == 0 and here.slope > 0)
        if level or abs(here.slope) * (price + min(abs(newton), stride)) < enough:
            return here, here
        low, high = (here, high) if here.slope < 0 else (low, here)
        if low is None or high is None:
            if abs(newton) > stride or step > PATIENCE:
                newton, stride = math.copysign(stride, -here.slope), 4 * stride
            price = max(price + newton, 0)
            continue
        width = high.price - low.price
        crossing = (low.value - high.value + high.slope * width) / (high.slope - low.slope)
        least = low.value + low.slope * crossing
        best = min(low.value, high.value)
        gap = best - least
        if tolerance and high.value - least < tolerance * abs(best):
            return low, high
        if gap < GAP * max(abs(best), 0 if tolerance else ball.epsilon) or not 0 < crossing < width:
            return low, high
        trusted = low.price < price + newton < high.price and gap < last_gap / 2
        price, last_gap = price + newton if trusted else low.price + crossing, gap
    raise CdroError(f"Found no lambda for {ball}.", "Check that the losses are finite.")


def blend(low: Solution[Floats], high: Solution[Floats]) -> Floats:
    """The mixture of a bracket's two laws that spends just the budget."""
    if low is high:
        return high.detail
    share = high.slope / (high.slope - low.slope)
    return share * low.detail + (1 - share) * high.detail


def normalise(exponents: Floats) -> Floats:
    """Turn each row into exp(row) / its sum, in place, and return the logarithms of the sums."""
    top = exponents.max(axis=1, keepdims=True)
    exponents -= top
    np.exp(np.maximum(exponents, -300, out=exponents), out=exponents)  # underflow is slow
    sums = exponents.sum(axis=1, keepdims=True)
    exponents /= sums
    return (top + np.log(sums))[:, 0]


def sampled_tilt(
    losses: Floats, costs: Floats, log_weights: Floats, epsilon: float
) -> Callable[[float], Tilt[Floats]]:
    """With a weighted sum over samples for the expectation. `losses` is (points, samples), as is the
    detail: the tilted law, whose mean of the losses' gradients is the value's gradient."""
    exponents, count = losses / epsilon + log_weights, len(losses)

    def tilt_at(price: float) -> Tilt[Floats]:
        law = exponents - price / epsilon * costs
        soft_maximum = epsilon * normalise(law).sum() / count
        spent = law * costs
        means = spent.sum(axis=1)
        variance = ((spent * costs).sum() - means @ means) / count
        return Tilt(soft_maximum, means.sum() / count, variance, law)

    return tilt_at


def solve_sampled(
    losses: Floats, costs: Floats, ball: Ball, price: float, log_weights: Floats
) -> Solution[Floats]:
    """The least value over one fixed set of samples."""
    if (least := costs.min(axis=-1).mean()) > ball.budget:
        cause = f"the problem is unbounded: samples move points by {least ** (1 / ball.power):.3g}"
        advice = f"Raise rho, lower sigma ({ball.sigma:g}), or leave sigma out."
        raise CdroError(f"With rho={ball.rho:g} {cause} or more, on average.", advice)
    tilt_at = sampled_tilt(losses, costs, log_weights, ball.epsilon)
    return solve(tilt_at, ball, price, stride=price + (losses.std() + ball.epsilon) / ball.budget)
