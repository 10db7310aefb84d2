"""Linear problems whose worst cases are known, for `robustify` to be measured against."""

import math

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import nn
from torch.nn.functional import softplus

from cdro.wasserstein import logistic_risk
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.regressor import squared_risk

LOSSES = {
    "logistic": lambda output, y: softplus(-y * output[:, 0]),
    "hinge": lambda output, y: (1 - y * output[:, 0]).relu(),
    "squared": lambda output, y: (output[:, 0] - y) ** 2,
    "absolute": lambda output, y: (output[:, 0] - y).abs(),
}
DUALS = {1: math.inf, 2: 2, math.inf: 1}


class Linear:
    """Weights of dual norm `length`, and labels that mostly agree with them: all, with no `noise`."""

    def __init__(self, loss, dimensions, seed=0, count=64, length=2.0, noise=1.0, norm=2):
        rng = np.random.default_rng(seed)
        theta, X = rng.normal(size=dimensions), rng.normal(size=(count, dimensions))
        theta *= length / np.linalg.norm(theta, DUALS[norm])
        y = X @ theta + noise * rng.normal(size=count)
        if loss in ("logistic", "hinge"):
            y = np.sign(y)
            X += (not noise) * 3 * y[:, None] * theta / (theta @ theta)  # a margin of 3
        self.name, self.loss, self.length = loss, LOSSES[loss], length
        self.model = nn.utils.skip_init(nn.Linear, dimensions, 1, bias=False)
        self.model.weight.data = torch.tensor(theta[None]).float()
        self.x, self.y = torch.tensor(X).float(), torch.tensor(y).float()
        self.outputs = self.x.double() @ self.model.weight.detach().double().T
        self.plain = self.loss(self.outputs, self.y).mean().item()

    def exact(self, rho, power):
        """The added risk. At power 2 it is the dual, with every move along the weights tried."""
        if power == 1:
            return rho * self.length
        if self.name == "squared":
            return (self.plain**0.5 + rho * self.length) ** 2 - self.plain
        t = rho * np.r_[0, np.geomspace(1e-3, 1e5, 600)]
        both = self.outputs + torch.tensor(self.length * np.array([t, -t]))[:, None]
        losses = self.loss(
            both.permute(1, 0, 2).reshape(-1, 1), self.y.repeat_interleave(2 * len(t))
        )
        losses = losses.view(len(self.y), 2, -1).amax(dim=1).numpy()

        def value(log_price):
            price = math.exp(log_price)
            return price * rho**2 + (losses - price * t**2).max(axis=1).mean()

        return minimize_scalar(value, bounds=(-15, 15)).fun - self.plain

    def entropic(self, rho, epsilon, sigma, power):
        """The added risk, by quadrature or in closed form."""
        if self.name == "squared":
            ball = Ball(rho, epsilon, sigma, power)
            return squared_risk(self.plain, self.length, ball, self.x.shape[1]) - self.plain
        theta = self.model.weight.detach().double()
        ball = {"rho": rho, "epsilon": epsilon, "sigma": sigma, "power": power}
        return logistic_risk(theta.numpy(), self.x.numpy(), self.y.numpy(), **ball) - self.plain
