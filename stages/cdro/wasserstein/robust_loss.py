"""The entropic value of any torch model and loss, by sampling."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from cdro.core.arrays import Floats
from cdro.core.errors import CdroError
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.dual import solve_sampled

Function = Callable[..., Tensor]


class RobustLoss(nn.Module):
    """Call it as `robust(x, y)`, or `robust(x)`. `lambda_` is the last call's price of a move."""

    def __init__(
        self,
        loss: Function,
        model: Function | None,
        ball: Ball,
        fixed_sigma: bool,
        cost: Cost,
        n_samples: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.loss, self.model, self.ball, self.cost = loss, model, ball, cost
        self.fixed_sigma, self.pairs, self.lambda_ = fixed_sigma, (n_samples + 1) // 2, 0.0
        self.seeds = np.random.default_rng(seed)

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        moving = self._moving(x, y)
        ball, moves, distances = self._draw(moving)
        # Each move comes with its opposite, which halves the draws and cancels the linear noise.
        signs = x.new_tensor([ball.sigma, -ball.sigma])
        inputs = [
            torch.addcmul(t, move, signs.view(2, *[1] * move.ndim)).flatten(0, 2)
            for t, move in zip(moving, moves, strict=True)
        ]
        if y is not None and len(inputs) == 1:
            inputs.append(y.repeat(2 * self.pairs, *[1] * (y.ndim - 1)))
        losses = self._losses(*inputs).view(2 * self.pairs, len(x))

        known = losses.detach().cpu().double().numpy().T
        if not np.isfinite(known).all():
            advice = f"Check that it is defined within a few sigma ({ball.sigma:.3g}) of the data."
            raise CdroError("The loss is not finite at some moved points.", advice)
        costs = np.tile(ball.sigma * distances, (2, 1)).T ** ball.power
        value, self.lambda_, _, law = solve_sampled(known, costs, ball, self.lambda_)
        tilted = (losses * losses.new_tensor(law.T / len(x))).sum()
        return tilted - tilted.detach() + value  # the value, with the tilted mean's gradient

    def _moving(self, x: Tensor, y: Tensor | None) -> list[Tensor]:
        if not x.is_floating_point() or not len(x) or (y is not None and len(y) != len(x)):
            cause = "x should hold floats, a row for each point, and y a row for each of x."
            raise CdroError(cause)
        if self.cost.label_weight is None:
            return [x]
        if y is None or not y.is_floating_point():
            cause = "Only real-valued labels can move. For classes, use a cost like t-NC-1-2."
            raise CdroError(cause)
        return [x, y]

    def _draw(self, moving: list[Tensor]) -> tuple[Ball, list[Tensor], Floats]:
        """The ball, and moves and their distances in units of its sigma."""
        ball, device = self.ball, moving[0].device
        generator = torch.Generator(device).manual_seed(int(self.seeds.integers(2**63)))
        moves = [
            torch.randn(self.pairs, *t.shape, generator=generator, dtype=t.dtype, device=device)
            for t in moving
        ]
        distances = sum(self.cost.lengths(move).cpu().double().numpy() for move in moves)
        if self.cost.label_weight:
            moves[1] /= self.cost.label_weight
        if not self.fixed_sigma:
            # A small batch may draw only far samples, and then the noise shrinks to stay bounded.
            nearest = np.mean(np.min(distances, axis=0) ** ball.power) ** (1 / ball.power)
            reach = sum(self.cost.reach(t[0].numel()) for t in moving)
            ball = replace(ball, sigma=ball.rho / max(reach, 1.001 * nearest))
        return ball, moves, np.asarray(distances)

    def _losses(self, x: Tensor, *y: Tensor) -> Tensor:
        losses = self.loss(x if self.model is None else self.model(x), *y)
        if losses.numel() != len(x) or losses.ndim == 0:
            cause = f"The loss should give one number for each of {len(x)} points: {losses.shape}."
            raise CdroError(cause, "Use reduction='none', and sum over any other dimensions.")
        return losses.flatten()


def robustify(
    loss: Function,
    model: Function | None,
    rho: float,
    *,
    epsilon: float = 0.01,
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
    Each call draws `n_samples` fresh moves a point, of deviation `sigma`, and solves for lambda.
    By default the noise is as wide as keeps its mean cost within the radius.
    """
    chosen = Cost(norm, power, label_weight)
    if cost is not None and chosen != Cost():
        raise CdroError("Give cost, or norm, power and label_weight, but not both.")
    chosen = chosen if cost is None else Cost.parse(cost)
    ball = Ball.of(float(rho), epsilon, sigma, chosen.power, reach=1)
    if not epsilon:
        advice = "Give an epsilon above 0, or use LogisticRegression or LinearRegression."
        raise CdroError("epsilon=0, exact WDRO, has no closed form for an arbitrary model.", advice)
    if not isinstance(n_samples, int) or n_samples < 2:
        raise CdroError(f"n_samples should be a whole number, 2 or more, and not {n_samples!r}.")
    return RobustLoss(loss, model, ball, sigma is not None, chosen, n_samples, seed)
