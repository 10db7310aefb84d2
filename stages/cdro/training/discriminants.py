"""Ridge regressions from features to groups, in closed form, with one that leaves out each fold."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cdro.core.arrays import PENULTIMATE, Floats, Ints
from cdro.data.index import FOLDS, NO_FOLD
from cdro.encoders.backbone import CORNERS, OF_INPUT
from cdro.encoders.features import Features
from cdro.training.heads import Head, Heads, Kernel

Linear = tuple[Floats, Floats]  # a weight and a bias
IMAGES, LINEAR_IMAGES, LANDMARKS = 16_000, 32_000, 2000  # at most. A kernel gains little from more
DEPTHS, WIDTH = 6, 400  # the deepest are read, and each wider one by its principal components
# Penalties, on features of unit total variance, times the effective number of images.
ACROSS_DEPTHS, ON_KERNEL = 0.7, 0.07


class Nuisance(NamedTuple):
    """Variation that a head should ignore."""

    features: Floats  # (images, width), in the penultimate layer
    strength: float


@dataclass(frozen=True)
class Regression:
    """The images to fit, with weights that sum to 1."""

    rows: Ints
    weights: Floats
    folds: Ints
    targets: Floats  # (images, outputs)

    @classmethod
    def of(
        cls,
        rows: Ints,
        weights: Floats,
        folds: Ints,
        ids: Ints,
        rng: np.random.Generator,
        most: int = IMAGES,
    ) -> Self:
        """The targets are `ids`, as one-hot rows. Of too many images, the heavier are kept."""
        chances = weights / weights.sum() * most
        for _ in range(20):
            chances = (chances * most / chances.sum()).clip(max=1)
        kept = (rng.random(len(rows)) < chances) | (len(rows) <= most)
        weights = (weights if len(rows) <= most else weights / chances)[kept]
        codes = np.unique(ids, return_inverse=True)[1]
        targets = np.eye(codes.max() + 1, dtype=np.float32)[codes[kept]]
        return cls(rows[kept], (weights / weights.sum()).astype("f"), folds[kept], targets)

    @property
    def noise(self) -> float:
        """One over the effective number of images."""
        return float(np.square(self.weights).sum())

    def shares(self, fold: int) -> Floats:
        """The mean target, outside a fold."""
        weights = self.weights * (self.folds != fold)
        return weights @ self.targets / (weights.sum() + 1e-12)

    def solve(self, inputs: Floats, penalty: Floats, owners: Ints | int = NO_FOLD) -> list[Linear]:
        """Each fold's weight and bias, and then the final ones. `penalty` is a matrix.

        A column that is made from an image has that image's fold in `owners`, and is left out with it.
        """
        root, centre = np.sqrt(self.weights)[:, None], self.weights @ inputs
        scatters, moments = [], []
        for own in (self.folds == fold for fold in range(FOLDS)):
            rows = np.hstack([inputs[own] - centre, np.ones_like(root[own])]) * root[own]
            scatters.append(rows.T @ rows)
            moments.append(rows.T @ (self.targets[own] * root[own]))
        scatter, moment, found = reduce(np.add, scatters), reduce(np.add, moments), []
        scatter[:-1, :-1] += penalty
        scatter[np.diag_indices(len(scatter))] += 10 * np.finfo(scatter.dtype).eps
        for fold, (without, less) in enumerate([*zip(scatters, moments, strict=True), (0, 0)]):
            used = np.append(np.full(len(centre), owners) != fold, True)
            rest, solution = scatter - without, np.zeros_like(moment)
            rest = rest if used.all() else rest[np.ix_(used, used)]
            factor = cho_factor(rest.T, overwrite_a=True, check_finite=False)
            solution[used] = cho_solve(factor, (moment - less)[used], check_finite=False)
            bias = solution[-1] - centre @ solution[:-1]
            found.append((solution[:-1].T.astype("f"), bias.astype("f")))
        return found


def across_depths(features: Features, task: Regression) -> Heads:
    """Linear in several depths. The last may have dropped what tells classes apart, such as colour."""
    names = [depth for depth in features if depth not in (*OF_INPUT, CORNERS)][-DEPTHS:]
    *ends, width = np.cumsum([min(features[depth].shape[1], WIDTH) for depth in names])
    inputs, maps, heads = np.empty((len(task.rows), width), np.float32), {}, []
    for depth, part in zip(names, np.hsplit(inputs, ends), strict=True):
        own = features[depth][task.rows]
        centre, spread = own.mean(axis=0), own.std(axis=0)
        scale = (spread + 0.05 * spread.mean() + np.float32(1e-12)) * (
            len(spread) * len(names)
        ) ** 0.5
        own = (own - centre) / scale
        axes = (
            np.linalg.eigh(own.T @ own)[1][:, -WIDTH:]
            if len(scale) > WIDTH
            else np.eye(len(scale), dtype="f")
        )
        maps[depth] = axes / scale[:, None], centre
        part[:] = own @ axes if len(scale) > WIDTH else own
    for weight, bias in task.solve(inputs, ACROSS_DEPTHS * task.noise * np.eye(width)):
        depths = {
            d: own @ maps[d][0].T for d, own in zip(names, np.split(weight, ends, 1), strict=True)
        }
        bias = bias - sum(depths[depth] @ maps[depth][1] for depth in names)
        heads.append(Head(depths.pop(PENULTIMATE), bias, depths))
    return heads


def on_kernel(
    features: Features, task: Regression, rng: np.random.Generator, nuisance: Nuisance | None = None
) -> Heads:
    """Kernel ridge regression, by Nyström's method. A class may have many kinds, far apart.

    Scores that vary among the `nuisance` images are penalised.
    """
    own, chances = features[PENULTIMATE][task.rows], np.sqrt(task.weights, dtype=float)
    chosen = rng.choice(len(own), min(len(own), LANDMARKS), False, chances / chances.sum())
    kernel, own = (
        _kernel(own, chosen, nuisance),
        own.astype(float),
    )  # bumps are too alike for float32
    penalty = ON_KERNEL * task.noise * (kernel.bumps(own[chosen]) + 1e-3 * np.eye(len(chosen)))
    if nuisance:
        penalty += nuisance.strength * np.cov(kernel.bumps(nuisance.features.astype(float)).T)
    zeros, heads = np.zeros((task.targets.shape[1], own.shape[1]), np.float32), []
    for fold, (weight, bias) in enumerate(
        task.solve(kernel.bumps(own), penalty, task.folds[chosen])
    ):
        # That penalty shrinks the scores, until a fold's slight excess of a class would decide alone.
        bias = bias - task.shares(fold) if nuisance else bias
        heads.append(Head(zeros, bias, kernels=[replace(kernel, weight=weight)]))
    return heads


def _kernel(features: Floats, landmarks: Ints, nuisance: Nuisance | None) -> Kernel:
    """Its bumps are about as wide as the data. Directions in which the nuisance varies count less."""
    ignored, empty = np.empty((features.shape[1], 0), np.float32), np.empty(0, np.float32)
    if nuisance:
        varied = nuisance.features - nuisance.features.mean(axis=0)
        _, lengths, axes = np.linalg.svd(varied, full_matrices=False)
        variances = lengths**2 / len(varied) / (features.var(axis=0).sum() + 1e-12)
        ignored = (axes.T * np.sqrt(1 - (1 + 10 * nuisance.strength * variances) ** -0.5)).astype(
            "f"
        )
    kernel = Kernel(features.mean(axis=0), np.array(1, "f"), ignored, empty, empty)
    placed = kernel.placed(features)
    gain = np.array(np.sqrt((2 if nuisance else 1) / (placed.var(axis=0).sum() + 1e-12)), "f")
    return replace(kernel, gain=gain, landmarks=placed[landmarks] * gain)
