"""The entropic value of a linear model, by brute force."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import chi, norm


def brute_force(loss, dimensions, rho, epsilon, sigma, power):
    """A dense, even grid over the move along the weights and the length of the rest."""
    t = np.linspace(-12, 30, 3001) * sigma
    r = (
        (np.arange(250) + 0.5) / 250 * (dimensions**0.5 + 5) * sigma
        if dimensions > 1
        else np.zeros(1)
    )
    log_r = chi.logpdf(r / sigma, dimensions - 1) if dimensions > 1 else r
    log_t, cost = norm.logpdf(t / sigma), np.hypot(t[:, None], r) ** power

    def value(price):
        kernel = logsumexp(log_r - price * cost / epsilon, axis=1) - logsumexp(log_r)
        logs = logsumexp(loss(t) / epsilon + kernel + log_t, axis=1) - logsumexp(log_t)
        return price * rho**power + epsilon * logs.mean()

    return min(value(0), minimize_scalar(value, bounds=(0, 20), options={"xatol": 1e-4}).fun)
