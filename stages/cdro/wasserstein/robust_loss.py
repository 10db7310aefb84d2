"""The entropic value of any torch model and loss, by importance sampling."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.linalg import vecdot, vector_norm

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError, reworded
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.batch import Batch, Function
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.dual import blend, bracket, sampled_tilt
from cdro.wasserstein.proposal import TOLERANCE, Draws, Noise, StandIn
from cdro.wasserstein.rays import TRIED, search

SMOOTHING = {1: 1e-7, 2: 1e-5}  # the default epsilon, by power, as a share of its natural size


class RobustLoss(nn.Module):
    """Call it as `robust(x, y)`, or `robust(x)`.

    `lambda_` is the last call's price of a move, and `epsilon_` the epsilon that it used.
    """

    def __init__(
        self,
        loss: Function,
        model: Function | None,
        ball: Ball,
        fixed_epsilon: bool,
        fixed_sigma: bool,
        cost: Cost,
        n_samples: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.loss, self.model, self.ball, self.cost = loss, model, ball, cost
        self.fixed_epsilon, self.fixed_sigma = fixed_epsilon, fixed_sigma
        self.pairs, self.rng = max((n_samples - TRIED) // 2, 2), np.random.default_rng(seed)
        self.lambda_, self.epsilon_ = 0.0, ball.epsilon

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        batch = Batch(self.loss, self.model, self.cost, x, y)
        reach, ball = sum(map(self.cost.reach, batch.widths)), self.ball
        if not self.fixed_sigma:
            ball = replace(ball, sigma=ball.rho / reach)
        rays = search(batch, ball, self.rng)
        sideways, noise = self._sideways(batch, rays.directions, ball.sigma)
        if not self.fixed_epsilon:
            # Moving by rho, and keeping the other directions still, costs about this much entropy.
            entropy = reach**2 + (ball.rho / noise.finest) ** 2
            ball = replace(ball, epsilon=SMOOTHING[ball.power] * rays.gain / entropy)

        stand_in = StandIn(rays, ball, noise)
        scale = (rays.gain + ball.epsilon) / ball.budget  # of lambda
        start = self.lambda_ or rays.gain / ball.power / ball.budget
        low, high = stand_in.solve(start, stride=0.1 * max(start, scale))
        draws = stand_in.draw(low, high, 2 * self.pairs, self.rng)
        moves = _moves(draws, rays.directions, sideways)
        losses = batch.losses(batch.points + moves, trial=False)

        rises = losses.detach().cpu().double().numpy() - rays.plain
        if not np.isfinite(rises).all():
            advice = f"Check that it is defined within a few rho ({ball.rho:.3g}) of the data."
            raise CdroError("The loss is not finite at some moved points.", advice)
        costs = assumed = (draws.along**2 + draws.across**2) ** (ball.power / 2)
        if not self.cost.euclidean:
            costs = self.cost.lengths(moves, batch.widths).cpu().double().numpy() ** ball.power
        # The draws may spend what the stand-in does on them, so their own noise cancels out.
        budget = (np.exp(draws.log_weights) * assumed).sum() / len(x) + high.slope
        budget = max(budget, 1.000001 * costs.min(axis=0).mean(), 1e-9 * ball.budget)
        corrected = rises - draws.rises + high.price * (assumed - budget) + high.value
        tilt_at = sampled_tilt(corrected.T, costs.T, draws.log_weights.T, ball.epsilon)
        stride = 0.05 * max(high.price, scale)
        spendable = replace(ball, rho=budget ** (1 / ball.power))
        low, high = bracket(tilt_at, spendable, high.price, stride, TOLERANCE)

        self.lambda_, self.epsilon_ = float(high.price), ball.epsilon
        value = rays.plain.mean() + min(low.value, high.value)
        law = blend(low, high).T / len(x)
        losses = losses if losses.is_floating_point() else losses.to(x.dtype)
        tilted = (losses * losses.new_tensor(law)).sum()
        return tilted - tilted.detach() + value  # the value, with the tilted mean's gradient

    def _sideways(self, batch: Batch, directions: Tensor, sigma: float) -> tuple[Tensor, Noise]:
        """Random directions across each ray, (pairs, points, coordinates), and the noise's shape.

        In any norm but the Euclidean they have length 1 on average only.
        """
        device, others = directions.device, directions.shape[1] - 1
        generator = torch.Generator(device).manual_seed(int(self.rng.integers(2**63)))
        shape = self.pairs, *directions.shape
        sideways = torch.randn(shape, generator=generator, dtype=directions.dtype, device=device)
        squares = vecdot(directions, directions)
        sideways.addcmul_((vecdot(sideways, directions) / squares)[..., None], directions, value=-1)
        sideways /= vector_norm(sideways, dim=2, keepdim=True).clamp_min(1e-4)
        if self.cost.euclidean or not others:
            return sideways, Noise(np.array([sigma]), sigma, sigma, others)
        stretch = self.cost.lengths(sideways, batch.widths).mean().item()
        along = sigma / np.sqrt(squares.cpu().double().numpy())
        finest = sigma / math.sqrt(max(batch.widths) if self.cost.norm == math.inf else 1)
        return sideways / stretch, Noise(along, finest, sigma * stretch, others)


def _moves(draws: Draws, directions: Tensor, sideways: Tensor) -> Tensor:
    """(draws, points, coordinates). Neighbours step across the ray in opposite directions."""
    lengths: Floats = np.stack([draws.along, draws.across]).reshape(2, len(sideways), 2, -1, 1)
    lengths[1, :, 1] *= -1
    along, across = directions.new_tensor(lengths)
    return (along * directions).addcmul_(across, sideways[:, None]).flatten(0, 1)


def robustify(
    loss: Function,
    model: Function | None,
    rho: float,
    *,
    epsilon: float | None = None,
    sigma: float | None = None,
    norm: float = 2,
    power: int = 1,
    label_weight: float | None = None,
    cost: str | None = None,
    n_samples: int = 16,
    seed: int = 0,
) -> RobustLoss:
    """A module that gives the worst mean of `loss(model(x), y)` over shifts by at most `rho`.

    `loss` gives one number a point. `cost` spells `norm`, `power` and `label_weight` as skwdro does.
    Each call tries `n_samples` moves a point, aimed along the loss's gradient, and solves for lambda.
    By default `epsilon` follows the loss's scale and the dimensions, so that the value is near the
    exact one, and the noise `sigma` is as wide as keeps its mean cost within the radius.
    """
    chosen = Cost(norm, power, label_weight)
    if cost is not None and chosen != Cost():
        raise CdroError("Give cost, or norm, power and label_weight, but not both.")
    chosen = chosen if cost is None else Cost.parse(cost)
    with reworded("rho should be a number: ", TypeError):
        rho = float(rho)
    ball = Ball.of(rho, 1 if epsilon is None else epsilon, sigma, chosen.power, reach=1)
    if not ball.epsilon:
        advice = "Leave epsilon out to come near it, or use LogisticRegression or LinearRegression."
        raise CdroError("epsilon=0, exact WDRO, has no closed form for an arbitrary model.", advice)
    if not isinstance(n_samples, int) or n_samples < 2:
        raise CdroError(f"n_samples should be a whole number, 2 or more, and not {n_samples!r}.")
    fixed = epsilon is not None, sigma is not None
    return RobustLoss(loss, model, ball, *fixed, chosen, n_samples, seed)
