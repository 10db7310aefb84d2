"""cdro.wasserstein beside skwdro 1.1.1, which must be installed too: time, and error.

python benchmarks/wasserstein.py [study] [sweep] [fit] [steps]
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import skwdro.linear_models
import skwdro.torch
import torch
from scipy.optimize import minimize
from sklearn import datasets, linear_model
from torch import nn

from cdro import wasserstein
from cdro.core.text import aligned

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from dense import brute_force

RHO, SIGMA = 32.0, 16.0


def timed(function, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return median(seconds), result


class Logistic(nn.Module):
    reduction = "none"

    def forward(self, output, y):
        return nn.functional.softplus(-y * output)


def their_value(theta, X, y, epsilon, samples):
    """As in skwdro's gallery: up to 100 gradient steps on lambda, until the value has settled."""
    model = nn.Linear(2, 1, bias=False).double()
    model.weight.data = torch.tensor(theta)
    x, signs = torch.tensor(X), torch.tensor(2.0 * y - 1)[:, None]
    options = {"cost_spec": "t-NC-1-2", "epsilon": epsilon, "sigma": SIGMA, "n_samples": samples}
    dual = skwdro.torch.robustify(Logistic(), model, torch.tensor(RHO), x, signs, **options)
    dual.freeze()
    price, values = torch.zeros_like(dual._lam), []
    while len(values) < 100 and (abs(np.diff(values)) < 1e-5).sum() < 10:
        dual._lam = nn.Parameter(price)
        (value := dual(x, signs)).backward()
        price = (price - 0.01 * dual._lam.grad).clamp_min(0)
        values.append(value.item())
    return values[-1]


def curve(points, samples, repeats):
    """The error is the largest at four values of epsilon above 1, where a dense grid is fine enough."""
    X, y = datasets.make_blobs(50, centers=[[-4, -4], [4, 4]], cluster_std=[1, 5], random_state=0)
    theta = linear_model.LogisticRegression(fit_intercept=False).fit(X, y).coef_
    epsilons, margins = np.logspace(-6, 4, points), (2 * y - 1)[:, None] * (X @ theta.T)
    checked = np.flatnonzero(epsilons > 1)[:: points // 10]

    def loss(t):
        return np.logaddexp(0, np.linalg.norm(theta) * t - margins)

    expected = [brute_force(loss, 2, RHO, epsilon, SIGMA, 1) for epsilon in epsilons[checked]]
    risk = partial(wasserstein.logistic_risk, theta, X, y, rho=RHO, sigma=SIGMA)
    ours = timed(lambda: [risk(epsilon=epsilon) for epsilon in epsilons], 5)
    theirs = timed(lambda: [their_value(theta, X, y, e, samples) for e in epsilons], repeats)
    results = [(s, abs(np.array(values)[checked] - expected).max()) for s, values in (ours, theirs)]
    yield f"{points} values of epsilon, {samples} samples", *results


def fit():
    """The error is how far the fit's value lies above that of a plain, slow minimisation."""
    X, y = datasets.make_classification(1000, 20, random_state=0)
    ball = {"rho": 0.1, "epsilon": 0.01, "sigma": 0.1 / 20**0.5, "power": 2}

    def risk(w):
        return wasserstein.logistic_risk(w[:-1], X, y, intercept=w[-1], **ball)

    least = minimize(risk, np.full(21, 0.1)).fun
    options = {"cost": "t-NC-2-2", "solver_reg": ball["epsilon"], "sampler_reg": ball["sigma"]}
    ours = timed(lambda: wasserstein.LogisticRegression(**ball).fit(X, y), 5)
    theirs = timed(lambda: skwdro.linear_models.LogisticRegression(0.1, **options).fit(X, y))
    fits = [(s, abs(risk(np.append(m.coef_, m.intercept_)) - least)) for s, m in (ours, theirs)]
    yield "1000 x 20 logistic fit", *fits


class CrossEntropy(nn.Module):
    """For one-hot labels and any number of leading dimensions, as skwdro needs."""

    reduction = "none"

    def forward(self, logits, y):
        return -(logits.log_softmax(-1) * y).sum(-1, keepdim=True)


def steps():
    """Batch 128, 16 samples. The error is the value's root mean square, from that at 2,048 samples."""
    torch.manual_seed(0)
    mlp = nn.Sequential(
        nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    )
    for name, width, model in (("10-class head", 384, nn.Linear(384, 10)), ("MLP", 64, mlp)):
        x, y = torch.randn(128, width), torch.eye(10)[torch.randint(10, [128])]
        noise = {"epsilon": 0.01, "sigma": 0.5 / width**0.5}
        robust = partial(wasserstein.robustify, CrossEntropy(), model, 0.5, power=2, **noise)
        with torch.no_grad():
            expected = robust(n_samples=2048)(x, y).item()
        theirs = skwdro.torch.robustify(
            CrossEntropy(),
            model,
            torch.tensor(0.5),
            x,
            y,
            cost_spec="t-NC-2-2",
            n_samples=16,
            **noise,
        )
        same, fewer = robust(n_samples=16), robust(n_samples=8)
        same(x, y)
        theirs._lam.data.fill_(same.lambda_)  # which it would otherwise have to learn
        peer = step(theirs, x, y, expected, reset_sampler=True)
        yield f"step, {name}", step(same, x, y, expected), peer
        yield f"step, {name}, 8 samples to its 16", step(fewer, x, y, expected), peer


def step(loss, x, y, expected, **options):
    optimizer = torch.optim.SGD(loss.parameters(), lr=0)

    def run():
        optimizer.zero_grad()
        (value := loss(x, y, **options)).backward()
        optimizer.step()
        return value.item()

    seconds, values = timed(lambda: np.array([run() for _ in range(30)]), 5)
    return seconds / 30, np.sqrt(np.mean((values - expected) ** 2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "study": curve(10, 10, 3),
        "sweep": curve(100, 1000, 1),
        "fit": fit(),
        "steps": steps(),
    }
    table = [["", "cdro, ms", "skwdro, ms", "ratio", "cdro's error", "skwdro's error"]]
    for part in sys.argv[1:] or parts:
        for name, (ours, our_error), (theirs, their_error) in parts[part]:
            times = f"{1e3 * ours:,.1f}", f"{1e3 * theirs:,.1f}", f"{theirs / ours:,.1f}x"
            table.append([name, *times, f"{our_error:.0e}", f"{their_error:.0e}"])
    print(aligned(table))
