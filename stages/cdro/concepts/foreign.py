"""Whether concept images are plainly unlike the data, and so cannot show its classes."""

import numpy as np

from cdro.core.arrays import Floats

FOREIGN = 8  # of `_distance`. Pictures of the classes have had up to 5, and bare scenes 11 or more


def are_foreign(pictures: Floats, data: Floats) -> bool:
    """Both are features of the deepest layer."""
    return _distance(np.asarray(data, float), pictures) >= FOREIGN


def _distance(data: Floats, others: Floats) -> float:
    """How far a typical one of the `others` lies toward the rest of them, in the data's deviations."""
    data, others = data - data.mean(axis=0), others - data.mean(axis=0)
    covariance = data.T @ data / len(data) + (0.1 * data.var() + 1e-12) * np.eye(data.shape[1])
    directions = np.linalg.solve(covariance, others.T)
    products = others @ directions
    leads = (products.sum(axis=1) - products.diagonal()) / (len(others) - 1)
    return float(np.median(leads) / (np.std(data @ directions.mean(axis=1)) + 1e-12))
