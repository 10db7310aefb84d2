"""Which moves to sample, and with what weights.

A move is a distance t along its point's ray, and a rest across it. If the loss changed with t alone,
as the search saw it change, the entropic value would be a sum over a grid of t. That stand-in is
solved first. Moves are drawn from its tilted law, and the true losses then only have to correct it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cdro.core.arrays import Floats, Ints
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.dual import Solution, Tilt, blend, bracket, normalise
from cdro.wasserstein.quadrature import fold
from cdro.wasserstein.rays import Rays

SPACING = {1: 0.25, 2: 0.2}  # of the grid far from 0, as a share of t, by power
TOLERANCE = 3e-3  # as a share of the added risk
BARRED = -1e200  # the logarithm of no chance, kept finite


class Noise(NamedTuple):
    """The Gaussian that moves are measured against, in the cost's units."""

    along: Floats  # its deviation along each ray, or one for all
    finest: float  # the least that those can be
    across: float  # its deviation in each of the other directions
    others: int  # their number


class Draws(NamedTuple):
    """The arrays are (draws, points)."""

    along: Floats
    across: Floats  # the length of the rest
    rises: Floats  # in the stand-in's loss
    log_weights: Floats  # under its tilted law, summing to 1 for each point


class StandIn:
    """Its arrays are (grid, points). Its values leave out the plain loss."""

    def __init__(self, rays: Rays, ball: Ball, noise: Noise) -> None:
        self.ball, self.noise = ball, noise
        self.digits = min(max(math.log(1e8 * ball.epsilon / rays.gain), 4), 24)
        # At power 1 the cost has a corner at 0, which needs a finer grid.
        finest = min(noise.finest, ball.rho / math.sqrt(noise.others + 1))
        finest /= 2 if ball.power == 2 else 8
        ends = -7 * ball.sigma, max(rays.distances[-1], 7 * ball.sigma * (len(rays.distances) > 5))
        self.grid, log_widths, spread = _grid(finest, *ends, SPACING[ball.power], rays.distances)
        self.squares = self.grid**2
        prior = log_widths[:, None] - self.squares[:, None] / (2 * noise.along**2)
        slopes, known = rays.slopes, np.isfinite(rays.slopes)
        if not known.all():  # a ray ends at the last rung where its loss is finite
            known[1:] = np.logical_and.accumulate(known[1:])
            slopes = np.where(known, slopes, 0)
            prior = np.where((spread != 0) @ ~known, BARRED, prior)
        self.rises = spread @ slopes
        prior -= normalise(prior.T.copy())
        self.exponents = self.rises / ball.epsilon + prior

    def solve(self, price: float, stride: float) -> tuple[Solution[Floats], Solution[Floats]]:
        return bracket(self._tilt, self.ball, price, stride, TOLERANCE)

    def _tilt(self, price: float) -> Tilt[Floats]:
        self.last = price, self._across(price)
        log_mass, cost, squared_cost = self.last[1][:3]
        law, count = self.exponents + log_mass[:, None], self.exponents.shape[1]
        soft_maximum = self.ball.epsilon * normalise(law.T).sum() / count
        means = cost @ law
        variance = ((squared_cost @ law).sum() - means @ means) / count
        return Tilt(float(soft_maximum), float(means.sum() / count), float(variance), law)

    def _across(self, price: float) -> tuple[Floats, ...]:
        """For each t: the log of E exp(-price * cost / epsilon), and the tilted cost's two moments."""
        decay, (_, _, sigma, others) = price / self.ball.epsilon, self.noise
        if self.ball.power == 2:
            narrowing = 2 * decay * sigma**2
            variance = sigma**2 / (1 + narrowing)
            cost = self.squares + others * variance
            log_mass = -others / 2 * math.log1p(narrowing) - decay * self.squares
            return log_mass, cost, cost**2 + 2 * others * variance**2
        if not others:
            return -decay * abs(self.grid), abs(self.grid), self.squares
        return fold(self.squares, sigma, decay, others, self.digits)

    def draw(
        self, low: Solution[Floats], high: Solution[Floats], count: int, rng: np.random.Generator
    ) -> Draws:
        """Stratified draws for each point, weighted to the tilted law at the `high` price."""
        across = self.last[1] if self.last[0] == high.price else self._across(high.price)
        log_law = self.exponents + across[0][:, None]
        log_law -= log_law.max(axis=0)
        # Besides the likely moves: the rare ones that spend the budget, and those that nearly pay.
        law, costs = blend(low, high), across[1][:, None]
        stakes = high.price * (costs + self.ball.budget / 4)
        near = np.exp(np.maximum(log_law / (1 + stakes / (10 * self.ball.epsilon)), -300))
        spending = law * costs + 1e-300 * law
        chances = 0.3 * high.detail + 0.15 * low.detail
        chances += spending * (0.25 / spending.sum(axis=0)) + near * (0.3 / near.sum(axis=0))
        picks, log_shares = _stratified(chances, count, rng)
        log_weights = log_law.take(picks) + log_shares
        log_weights -= normalise(log_weights.T.copy("K"))
        nodes = picks // law.shape[1]
        radii = self._radii(nodes, high.price, across, rng)
        return Draws(self.grid[nodes], radii, self.rises.take(picks), log_weights)

    def _radii(
        self, nodes: Ints, price: float, across: tuple[Floats, ...], rng: np.random.Generator
    ) -> Floats:
        if not self.noise.others:
            return np.zeros(nodes.shape)
        if self.ball.power == 2:
            precision = self.noise.across**-2 + 2 * price / self.ball.epsilon
            return np.sqrt(rng.chisquare(self.noise.others, nodes.shape) / precision)
        squared_radii, law = across[3:]
        picks = law.cumsum().searchsorted(nodes + rng.uniform(1e-9, 1 - 1e-9, nodes.shape))
        return np.sqrt(squared_radii.take(picks))


def _stratified(chances: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Evenly spaced quantiles of each column, as flat indices, and their weights' logarithms.

    The weights are Horvitz and Thompson's, so a row that is sure to be picked counts just once.
    """
    rows, columns = chances.shape
    quantiles = (np.arange(count)[:, None] + rng.uniform(1e-6, 1 - 1e-6, columns)) / count
    found = chances.T.cumsum().searchsorted((quantiles + np.arange(columns)).T).T
    picks = found % rows * columns + np.arange(columns)
    repeats = np.bincount(picks.ravel()).take(picks)
    return picks, -np.log(repeats * np.minimum(count * chances.take(picks), 1))


@lru_cache(maxsize=16)
def _grid(
    finest: float, low: float, high: float, spacing: float, distances: tuple[float, ...]
) -> tuple[Floats, Floats, Floats]:
    """Even near 0 and geometric beyond; the logs of its widths; and the map from slopes to rises.

    Slopes are interpolated linearly, which is exact for a quadratic loss.
    """
    first, last = (math.asinh(end / finest) / spacing for end in (low, high))
    places = spacing * np.arange(math.floor(first), math.floor(last) + 1)
    grid = finest * np.sinh(places)
    shares = np.stack([np.interp(grid, distances, row) for row in np.eye(len(distances))], axis=1)
    return grid, np.log(np.cosh(places)), grid[:, None] * shares
