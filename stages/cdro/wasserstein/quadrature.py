"""Nodes and weights for the one integral that a linear model's entropic value needs.

Only the part t of a move that lies along the weights changes the loss. The other directions add
to the cost alone, and are integrated out here. Each rule is the trapezoid's, whose error falls
exponentially on smooth integrands; `digits` is the natural logarithm of the accuracy wanted.
"""

import math
from typing import NamedTuple

import numpy as np

from cdro.core.arrays import Floats
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.dual import normalise

TOLERANCE = 1e-7  # in the value, which is epsilon times a logarithm of the integral
# Past this many nodes they grow sparser than the peaks are wide, which costs about 1e-8 of the value.
MOST_NODES = 20_000


class Nodes(NamedTuple):
    along: Floats  # t
    log_weights: Floats  # of E exp(-price * cost / epsilon) f(t)
    cost: Floats  # its mean given t
    squared_cost: Floats


class Fold(NamedTuple):
    """For each t, the integral over the rest of the move."""

    log_mass: Floats  # of E exp(-price * cost / epsilon)
    cost: Floats
    squared_cost: Floats
    squared_radii: Floats  # (t, nodes): the lengths that the rest can have
    law: Floats  # over those


def nodes(ball: Ball, price: float, steepness: float, dimensions: int) -> Nodes:
    """For a loss whose slope in t is between 0 and `steepness`.

    At small epsilon the integrand has a second peak far from 0, where moving pays. The nodes reach
    past the furthest place that it can be.
    """
    digits = max(math.log(2 * ball.epsilon / TOLERANCE), 4)
    rule = _squared if ball.power == 2 else _euclidean
    return rule(ball, price / ball.epsilon, steepness, dimensions, digits)


def _spacing(precision: float, steepness: float, digits: float) -> float:
    """For a Gaussian times a function of the logistic loss, which is singular pi / steepness away."""
    strip = min(math.sqrt(2 * digits / precision), math.pi / (steepness + 1e-300))
    return 2 * math.pi * strip / (digits + precision * strip**2 / 2)


def _steps(low: float, high: float, spacing: float) -> tuple[Floats, float]:
    spacing = max(spacing, (high - low) / MOST_NODES)
    return np.arange(math.floor(low / spacing), math.ceil(high / spacing) + 1) * spacing, spacing


def _squared(ball: Ball, decay: float, steepness: float, dimensions: int, digits: float) -> Nodes:
    """A squared cost only narrows the Gaussian."""
    precision, others = ball.sigma**-2 + 2 * decay, dimensions - 1
    tail, far = math.sqrt(2 * digits / precision), steepness / ball.epsilon / precision
    along, spacing = _steps(-tail, far + tail, _spacing(precision, steepness, digits))
    constant = math.log(spacing / ball.sigma / math.sqrt(2 * math.pi))
    constant -= others / 2 * math.log1p(2 * decay * ball.sigma**2)
    cost = along**2 + others / precision
    log_weights = constant - precision / 2 * along**2
    return Nodes(along, log_weights, cost, cost**2 + 2 * others / precision**2)


def _euclidean(ball: Ball, decay: float, steepness: float, dimensions: int, digits: float) -> Nodes:
    """The nodes crowd at 0, where the cost has a corner, spread geometrically, and then run evenly."""
    sigma, tail = ball.sigma, ball.sigma * math.sqrt(2 * digits)
    far = sigma**2 * max(steepness / ball.epsilon - decay, 0) + sigma * math.sqrt(dimensions)
    step = ((digits / 4) ** 2 + dimensions * digits / 10) ** -0.5
    outer = _spacing(sigma**-2, steepness, digits) / step
    typical = _peak_radius(sigma, decay, dimensions)
    ratio = min(typical * min(3 * math.exp(-digits / (dimensions + 1)), 1) / outer, 1)

    def place(t: float) -> float:
        """The inverse of the map below, or a little more."""
        far_out = t / outer - math.log(ratio)
        return far_out if t > outer else math.asinh(math.sinh(t / outer) / ratio)

    places, step = _steps(-place(tail), place(far + tail), step)
    bent = places.clip(-60, 60)  # beyond which the map is a straight line, and sinh would overflow
    inner = ratio * np.sinh(bent)
    along = outer * (np.arcsinh(inner) + places - bent)
    widths = step * outer * ratio * np.cosh(bent) / np.hypot(1, inner)
    log_weights = np.log(widths / sigma / math.sqrt(2 * math.pi)) - (along / sigma) ** 2 / 2
    if dimensions == 1:
        return Nodes(along, log_weights - decay * abs(along), abs(along), along**2)
    mirror = abs(np.arange(len(places)) - places.searchsorted(0))  # the fold is even in t
    parts = fold(along[places >= 0] ** 2, sigma, decay, dimensions - 1, digits)[:3]
    folded, cost, squared_cost = (part[mirror] for part in parts)
    return Nodes(along, log_weights + folded, cost, squared_cost)


def _peak_radius(sigma: float, decay: float, dimensions: int) -> float:
    """Where r^dimensions exp(-r^2 / 2 sigma^2 - decay r) is highest."""
    return 2 * dimensions / (decay + math.sqrt(decay**2 + 4 * dimensions / sigma**2))


def fold(squares: Floats, sigma: float, decay: float, others: int, digits: float) -> Fold:
    """For each t^2, the integral over the length r of the rest of the move, and the cost's moments.

    r follows a chi distribution. Its nodes are all but even in log r, about the peak for that t.
    """
    peaks = np.full_like(squares, _peak_radius(sigma, decay, others) ** 2)
    for _ in range(2 + others.bit_length() // 2):  # each at least halves the error
        peaks = others / (sigma**-2 + decay / np.sqrt(squares + peaks))
    bulk = math.sqrt(2 * digits / others)
    spacing = ((digits / 4.5) ** 2 + others * digits / 8) ** -0.5
    reach = bulk + digits / others
    places, spacing = _steps(max(-reach, -4 - math.log(reach)), math.log1p(reach) + 0.02, spacing)
    stretch = np.exp(-4 - places)  # few nodes then cover the long tail toward r = 0
    offsets = places - stretch
    radii = peaks[:, None] * np.exp(2 * offsets)  # squared, like the peaks
    costs = np.sqrt(squares[:, None] + radii)
    law = (others * offsets + np.log1p(stretch)) - radii / (2 * sigma**2) - decay * costs
    constant = math.log(2 * spacing) - math.lgamma(others / 2)
    folded = normalise(law) + others / 2 * np.log(peaks / (2 * sigma**2)) + constant
    return Fold(folded, np.vecdot(law, costs), squares + np.vecdot(law, radii), radii, law)
