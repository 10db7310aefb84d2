"""The set of shifts to guard against."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

from cdro.core.errors import CdroError


def check_numbers(**settings: object) -> None:
    for name, value in settings.items():
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise CdroError(f"{name} should be a number, 0 or more, and not {value!r}.")


@dataclass(frozen=True)
class Ball:
    rho: float  # the radius
    epsilon: float  # the entropic smoothing; 0 is exact
    sigma: float  # the deviation of the Gaussian noise that moves are measured against
    power: int  # on the distance moved

    @classmethod
    def of(cls, rho: float, epsilon: float, sigma: float | None, power: int, reach: float) -> Self:
        """`reach` is how far noise of deviation 1 moves a point. The default noise moves it rho."""
        check_numbers(rho=rho, epsilon=epsilon, sigma=sigma or 0)
        if power not in (1, 2):
            raise CdroError(f"power should be 1 or 2, and not {power!r}.")
        if epsilon and not (rho and sigma != 0):
            cause = "With epsilon above 0, a rho or sigma of 0 leaves the problem unbounded."
            advice = "For no robustness, use the plain loss, or an estimator with epsilon=0."
            raise CdroError(cause, f"Noise always moves a point. {advice}")
        return cls(float(rho), float(epsilon), float(sigma or rho / reach), power)

    @property
    def budget(self) -> float:
        """For the mean cost of the moves."""
        return self.rho**self.power
