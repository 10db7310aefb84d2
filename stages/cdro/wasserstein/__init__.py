"""Wasserstein DRO: robustness to any shift that moves the data by at most a radius, rho."""

from typing import TYPE_CHECKING

from cdro.lazy import exports

if TYPE_CHECKING:
    from cdro.wasserstein.classifier import LogisticRegression
    from cdro.wasserstein.logistic import logistic_risk
    from cdro.wasserstein.regressor import LinearRegression
    from cdro.wasserstein.robust_loss import robustify

__all__ = ["LinearRegression", "LogisticRegression", "logistic_risk", "robustify"]
__getattr__ = exports(
    __name__,
    LinearRegression="regressor",
    LogisticRegression="classifier",
    logistic_risk="logistic",
    robustify="robust_loss",
)
