"""Heads: from a backbone's features to each class's logit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from cdro.core.arrays import PENULTIMATE, Floats, Ints, NamedArrays, chunks
from cdro.encoders.features import Features


@dataclass(frozen=True)
class Kernel:
    """A weighted sum of Gaussian bumps around some training images, in the penultimate layer."""

    centre: Floats
    gain: Floats  # of no dimensions
    ignored: Floats  # (width, any): directions that count for less, or at unit length for nothing
    landmarks: Floats  # (bumps, width), placed
    weight: Floats  # (outputs, bumps)

    def placed(self, features: Floats) -> Floats:
        centred = features - self.centre
        return (centred - centred @ self.ignored @ self.ignored.T) * self.gain

    def bumps(self, features: Floats) -> Floats:
        placed, landmarks = self.placed(features), self.landmarks
        bumps = 2 * placed @ landmarks.T
        bumps -= np.vecdot(placed, placed)[:, None]
        bumps -= np.vecdot(landmarks, landmarks)
        return np.exp(bumps, out=bumps)


@dataclass(frozen=True)
class Head:
    """The sum of a linear part on the penultimate layer, any on other depths, and any kernels."""

    weight: Floats  # (outputs, width)
    bias: Floats
    depths: dict[str, Floats] = field(default_factory=dict)
    kernels: list[Kernel] = field(default_factory=list)

    @property
    def weights(self) -> dict[str, Floats]:
        return self.depths | {PENULTIMATE: self.weight}

    def logits(self, features: Mapping[str, Floats], dtype: type = np.float64) -> Floats:
        """(images, outputs). In float64, the batch's size does not show in the result."""
        own: NamedArrays = {
            depth: features[depth].astype(dtype, copy=False) for depth in self.weights
        }
        linear = (own[depth] @ weight.T for depth, weight in self.weights.items())
        curved = (kernel.bumps(own[PENULTIMATE]) @ kernel.weight.T for kernel in self.kernels)
        return sum([*linear, *curved], self.bias)

    def probabilities(self, features: Mapping[str, Floats]) -> Floats:
        return softmax(self.logits(features))

    def gradients(self, features: Mapping[str, Floats], by_logit: Floats) -> NamedArrays:
        """At each depth, of each image's logits as weighted by its row of `by_logit`."""
        found = {depth: by_logit @ weight for depth, weight in self.weights.items()}
        for kernel in self.kernels:
            pulls = by_logit @ kernel.weight * kernel.bumps(last := features[PENULTIMATE])
            toward = 2 * (pulls @ kernel.landmarks - pulls.sum(1)[:, None] * kernel.placed(last))
            found[PENULTIMATE] += replace(kernel, centre=0 * kernel.centre).placed(toward)
        return found

    def then(self, weight: Floats, bias: Floats | float = 0) -> Self:
        """This head, followed by a linear layer."""
        weight = weight.astype(np.float32)
        depths: dict[str, Floats] = {depth: weight @ own for depth, own in self.depths.items()}
        kernels = [replace(kernel, weight=weight @ kernel.weight) for kernel in self.kernels]
        return type(self)(
            weight @ self.weight, (weight @ self.bias + bias).astype("f"), depths, kernels
        )

    def __mul__(self, factor: float) -> Self:
        return self.then(factor * np.eye(len(self.bias)))

    def __add__(self, other: Self) -> Self:
        names = self.depths | other.depths
        depths: dict[str, Floats] = {
            d: np.add(self.depths.get(d, 0), other.depths.get(d, 0)) for d in names
        }
        kernels = self.kernels + other.kernels
        return type(self)(self.weight + other.weight, self.bias + other.bias, depths, kernels)

    def to_arrays(self) -> NamedArrays:
        arrays = {"weight": self.weight, "bias": self.bias}
        arrays |= {f"depth.{depth}": weight for depth, weight in self.depths.items()}
        parts = (
            (n, *part) for n, kernel in enumerate(self.kernels) for part in vars(kernel).items()
        )
        return arrays | {f"kernel{number}.{name}": array for number, name, array in parts}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        parts: dict[str, NamedArrays] = {}
        for key, array in sorted(arrays.items()):
            part, _, name = key.partition(".")
            parts.setdefault(part, {})[name] = array
        kernels = [Kernel(**own) for part, own in parts.items() if part.startswith("kernel")]
        return cls(arrays["weight"], arrays["bias"], parts.get("depth", {}), kernels)


# One that did not learn from each fold, if there are folds, and then the final one.
Heads = list[Head]
Reader = Callable[[Ints, Iterable[str]], NamedArrays]  # of some images' features, at some depths


class Scored(NamedTuple):
    heads: Heads
    logits: Floats  # of the validation images, by heads that did not learn from them


def reader(features: Features) -> Reader:
    return lambda rows, depths: {depth: features[depth][rows] for depth in depths}


def held_out(
    heads: Heads, read: Reader, rows: Ints, folds: Ints | None, dtype: type = np.float64
) -> Floats:
    """The logits of `rows`, by heads that did not learn from them."""
    judges = np.full(len(rows), -1) if folds is None else folds[rows]
    logits: Floats = np.empty((len(rows), len(heads[-1].bias)), dtype)
    for judge in np.unique(judges):
        own, head = np.flatnonzero(judges == judge), heads[judge]
        for part in chunks(len(own), 2048):
            logits[own[part]] = head.logits(read(rows[own[part]], head.weights), dtype)
    return logits


def softmax(logits: Floats) -> Floats:
    """SciPy's would add a tenth of a second to every prediction's start."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
