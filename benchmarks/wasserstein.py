"""cdro.wasserstein beside skwdro 1.1.1, which must be installed too: time, and error.

python benchmarks/wasserstein.py [study] [sweep] [fit] [steps] [defaults] [given] [classes]
"""

import sys
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import skwdro.linear_models
import skwdro.torch
import torch
from scipy.optimize import minimize
from sklearn import datasets, linear_model
from torch import nn
from torch.nn.functional import normalize

from cdro import wasserstein
from cdro.core.text import aligned
from cdro.wasserstein import quadrature

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from dense import brute_force
from worst_cases import DUALS, LOSSES, Linear

RHO, SIGMA = 32.0, 16.0
DIMENSIONS = 2, 20, 200, 2000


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


def networks():
    torch.manual_seed(0)
    for width in DIMENSIONS:
        yield f"logistic, {width}", Logistic(), nn.Linear(width, 1), width
    yield "10-class head, 384", CrossEntropy(), nn.Linear(384, 10), 384
    layers = nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    yield "MLP, 64", CrossEntropy(), nn.Sequential(*layers), 64


def steps():
    """A training step, each on a new batch of 128. The four kinds take turns, five times over."""
    yield ["step", "power", "cdro, ms", "skwdro, ms", "ratio", "given: cdro", "skwdro", "ratio"]
    for power, (name, loss, model, width) in product((2, 1), networks()):
        xs, classes = torch.randn(10, 128, width), torch.randint(10, [10, 128])
        ys = (
            torch.eye(10)[classes]
            if isinstance(loss, CrossEntropy)
            else classes[..., None] % 2 * 2.0 - 1
        )
        runs = []
        for given in {}, {"epsilon": 0.01, "sigma": 0.5 / width**0.5, "n_samples": 16}:
            ours = wasserstein.robustify(loss, model, 0.5, power=power, **given)
            theirs = skwdro.torch.robustify(
                loss, model, torch.tensor(0.5), xs[0], ys[0], cost_spec=f"t-NC-{power}-2", **given
            )
            runs += [
                partial(epoch, ours, xs, ys),
                partial(epoch, theirs, xs, ys, reset_sampler=True),
            ]
        times = 100 * np.median([[timed(run)[0] for run in runs] for _ in range(5)], axis=0)
        cells = [(f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}x") for a, b in times.reshape(2, 2)]
        yield [name, str(power), *cells[0], *cells[1]]


def epoch(loss, xs, ys, **options):
    optimizer = torch.optim.SGD(loss.parameters(), lr=0)
    for x, y in zip(xs, ys, strict=True):
        optimizer.zero_grad()
        loss(x, y, **options).backward()
        optimizer.step()


def added(problem, seed, rho, **options):
    robust = wasserstein.robustify(problem.loss, problem.model, rho, seed=seed, **options)
    return robust(problem.x, problem.y).item() - problem.plain


def span(shares):
    return f"{100 * min(shares):.1f} to {100 * max(shares):.1f}"


def defaults():
    """The share of the exact added risk that one call finds, over seeds, radii, norms and margins."""
    yield ["% of exact", "power", *map(str, DIMENSIONS)]
    for power, loss in product((2, 1), LOSSES):
        if (loss, power) == ("squared", 1):  # whose worst case is infinite
            continue
        shares = {width: [] for width in DIMENSIONS}
        for width, seed, norm, noise in product(DIMENSIONS, range(5), DUALS, (0, 1)):
            problem = Linear(loss, width, seed, noise=noise, norm=norm)
            for rho in 0.01, 0.1, 0.5, 2:
                found = added(problem, seed, rho, power=power, norm=norm)
                shares[width].append(found / problem.exact(rho, power))
        yield [loss, str(power), *map(span, shares.values())]


def given():
    """The same for the entropic added risk, over seeds, radii, epsilons and sigmas."""
    yield ["% of quadrature", "power", *map(str, DIMENSIONS)]
    for loss, power in ("logistic", 2), ("squared", 2), ("logistic", 1):
        shares = {width: [] for width in DIMENSIONS}
        for width, seed in product(DIMENSIONS, range(5)):
            problem = Linear(loss, width, seed)
            problem.model, problem.x = problem.model.double(), problem.x.double()
            for rho, epsilon, wide in product((0.1, 0.5, 2), (1e-4, 1e-3, 1e-2, 0.1, 1), (0.5, 1)):
                sigma = wide * rho / width**0.5
                ball = {"rho": rho, "epsilon": epsilon, "sigma": sigma, "power": power}
                with patch.object(quadrature, "TOLERANCE", 1e-10):  # added risks go down to 1e-6
                    expected = problem.entropic(**ball)
                shares[width].append(added(problem, seed, **ball) / expected)
        yield [loss, str(power), *map(span, shares.values())]


def climbed(model, x, y, rho):
    """The added risk at power 2, by ascent on 26 spheres about each point, from each class's side."""
    radii, loss = rho * torch.logspace(-1.2, 1.7, 26)[:, None], CrossEntropy()
    plain, best = loss(model(x), y)[:, 0].detach(), torch.zeros(len(radii), len(x))
    for side in torch.eye(10):
        z = x.clone().requires_grad_()
        ways = torch.autograd.grad((model(z) * (side - y)).sum(), z)[0]
        for _ in range(6):
            ways = normalize(ways, dim=-1)
            z = (x + radii[..., None] * ways).requires_grad_()
            losses = loss(model(z), y)[..., 0]
            best = best.maximum(losses.detach() - plain)
            ways = ways + 2 * normalize(torch.autograd.grad(losses.sum(), z)[0], dim=-1)
    prices = torch.logspace(-4, 3, 2000) / rho
    gains = (best - prices[:, None, None] * radii**2).amax(dim=1).relu()
    return (prices * rho**2 + gains.mean(dim=1)).min().item()


def classes():
    """With ten classes no exact value is known, so the share is of what a slow search finds."""
    yield ["% of a slow search", "rho", *map(str, DIMENSIONS)]
    for hidden, rho in product((False, True), (0.1, 0.5, 2)):
        shares = {width: [] for width in DIMENSIONS}
        for width, seed in product(DIMENSIONS, range(3)):
            torch.manual_seed(seed)
            layers = [nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 10)]
            model, x = (
                nn.Sequential(*layers) if hidden else nn.Linear(width, 10),
                torch.randn(16, width),
            )
            for weights in model.parameters():
                weights.data *= 4  # as confident as a trained model
            y, loss = torch.eye(10)[model(x).argmax(dim=1)], CrossEntropy()
            robust = wasserstein.robustify(loss, model, rho, power=2, seed=seed)
            found = robust(x, y) - loss(model(x), y).mean()
            shares[width].append(found.item() / climbed(model, x, y, rho))
        yield ["MLP" if hidden else "linear", str(rho), *map(span, shares.values())]


def compared(rows):
    yield ["", "cdro, ms", "skwdro, ms", "ratio", "cdro's error", "skwdro's error"]
    for name, (ours, our_error), (theirs, their_error) in rows:
        times = f"{1e3 * ours:,.1f}", f"{1e3 * theirs:,.1f}", f"{theirs / ours:,.1f}x"
        yield [name, *times, f"{our_error:.0e}", f"{their_error:.0e}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "study": compared(curve(10, 10, 3)),
        "sweep": compared(curve(100, 1000, 1)),
        "fit": compared(fit()),
        "steps": steps(),
        "defaults": defaults(),
        "given": given(),
        "classes": classes(),
    }
    for part in sys.argv[1:] or parts:
        print(aligned(list(parts[part])), end="\n\n")
