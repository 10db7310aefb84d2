"""Losses: the mean or Group DRO's, and the penalties. None of them waits for the device."""

import math
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from cdro.core.arrays import Ints
from cdro.core.errors import CdroError
from cdro.training.methods import Plan
from cdro.training.settings import RobustTraining, Training


class GroupDROLoss(nn.Module):
    """Group DRO (Sagawa et al., ICLR 2020): a mean of group losses that leans toward the worst.

    In training mode each call multiplies a group's weight by exp(step_size * (its mean loss +
    adjustment / sqrt(its size))), and normalises. A group that the batch lacks has a loss of 0,
    and a group of size 0 never has any weight. A batch with a NaN or infinite loss moves no weight.
    """

    log_weights: Tensor
    bonus: Tensor
    heads = 1  # each of which has as many of the groups, and weights that sum to 1

    def __init__(self, sizes: ArrayLike, step_size: float = 0.01, adjustment: float = 0.0) -> None:
        super().__init__()
        counts = _as_counts(sizes)
        if not all(isinstance(n, Real) and 0 <= n < math.inf for n in (step_size, adjustment)):
            raise CdroError("step_size and adjustment should be numbers, 0 or more.")
        self.step_size = step_size
        self.register_buffer("log_weights", self._normalised((counts > 0).float().log()))
        self.register_buffer("bonus", adjustment * counts.clamp_min(1).rsqrt())

    @property
    def weights(self) -> Tensor:
        return self.log_weights.exp()

    def forward(self, losses: Tensor, groups: Tensor) -> Tensor:
        """`losses` and `groups` have one entry an image."""
        if losses.ndim != 1 or losses.shape != groups.shape:
            cause = f"Give one loss and one group an image, not {losses.shape} and {groups.shape}."
            raise CdroError(cause, "Use reduction='none'.")
        with torch.no_grad():
            zeros = torch.zeros_like(self.bonus)
            ones = torch.ones_like(losses, dtype=zeros.dtype)
            try:
                counts = zeros.index_add(0, groups, ones).clamp_min_(1)
            except (IndexError, RuntimeError) as error:
                cause = f"groups should be integers from 0 to {len(zeros) - 1}. {error}"
                raise CdroError(cause) from error
            if self.training:
                # On a GPU, `index_add` would sum in another order every time.
                means = zeros.index_put((groups,), losses.to(zeros.dtype), accumulate=True) / counts
                stepped = self.log_weights.add(means + self.bonus, alpha=self.step_size)
                finite = means.isfinite().all()
                self.log_weights = self._normalised(stepped).where(finite, self.log_weights)
            shares = (self.weights / counts).index_select(0, groups)
        return (shares * losses).sum()

    def _normalised(self, log_weights: Tensor) -> Tensor:
        return log_weights.view(self.heads, -1).log_softmax(1).flatten()


class StackedGroupDRO(GroupDROLoss):
    """The sum of several heads' losses. `sizes` is (heads, groups), and ids run through it by rows."""

    def __init__(self, sizes: Ints, settings: RobustTraining) -> None:
        self.heads = len(sizes)
        super().__init__(sizes.ravel(), settings.step_size, settings.adjustment)


def _as_counts(sizes: Any) -> Tensor:
    with suppress(TypeError, ValueError):
        counts = torch.as_tensor(sizes, dtype=torch.float32)
        if counts.ndim == 1 and counts.isfinite().all() and (counts >= 0).all() and counts.any():
            return counts
    raise CdroError(f"sizes should be a list with each group's number of images, not {sizes!r}.")


def spread_within_classes(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The share of the features' variance that lies within classes.

    On a batch with even groups, lowering it pulls a class's images together across values.
    """
    members = features.new_zeros(len(labels), classes).scatter_(1, labels[:, None], 1)
    means = members.T @ features / members.sum(0).clamp_min(1)[:, None]
    within, total = (features - members @ means), (features - features.mean(0))
    # The same constant above and below makes constant features the worst case, not the best.
    return (within.square().mean() + 1e-3) / (total.square().mean() + 1e-3)


def lipschitz_bound(weight: Tensor, features: Tensor) -> Tensor:
    """For each class, the most that its loss rises when features move by their own spread.

    The worst mean loss within a Wasserstein ball of radius rho is the mean loss plus rho times this.
    With the spread as the unit, a body gains nothing by shrinking the head and growing its features.
    """
    spread = (features.var(0, correction=0).sum() + 1e-12).sqrt()
    return torch.cdist(weight, weight).amax(-1) * spread


class Criterion(nn.Module):
    """The loss of a layer that holds the plan's heads, one after another."""

    labels: Tensor
    seen: Tensor  # (images, heads), as are the next two
    groups: Tensor
    radii: Tensor

    def __init__(self, plan: Plan, settings: Training) -> None:
        super().__init__()
        self.dro: GroupDROLoss | None = None
        self.settings, self.heads, self.pull, self.rho = settings, plan.heads, 0.0, 0.0
        self.by_errors = plan.by_errors
        every, heads = np.arange(len(plan.labels)), range(plan.heads)
        seen = np.stack([plan.seen_by(head, every) for head in heads], axis=1)
        arrays = {"labels": plan.labels.astype(np.int64), "seen": seen.astype("f")}
        if isinstance(settings, RobustTraining):
            self.pull = settings.pull
            if plan.robust and plan.groups:
                # Each head has one more group, of no size and so of no weight, for its own fold.
                counted = [plan.groups.sizes(plan.rows[seen[plan.rows, head]]) for head in heads]
                sizes = np.pad(counted, [(0, 0), (0, 1)])
                sizes[~sizes.any(axis=1), -1] = 1  # unless that fold is all that there is
                ids = np.where(seen, plan.groups.ids[:, None], -1) % sizes.shape[1]
                arrays["groups"] = ids = ids + np.arange(plan.heads) * sizes.shape[1]
                arrays["radii"] = (settings.rho / sizes.clip(1) ** 0.5).astype("f").ravel()[ids]
                self.dro, self.rho = StackedGroupDRO(sizes, settings), settings.rho
        for name, array in arrays.items():
            self.register_buffer(name, torch.as_tensor(array), persistent=False)

    def forward(self, head: nn.Linear, features: Tensor, rows: Tensor) -> Tensor:
        # (heads, classes, images): over a short last axis, a CPU's softmax takes seven times as long.
        logs = head(features).T.unflatten(0, (self.heads, -1)).log_softmax(1)
        labels, seen = (own.index_select(0, rows) for own in (self.labels, self.seen))
        losses = nll_loss(logs, labels.expand(self.heads, -1), reduction="none").T
        if self.by_errors and self.dro:  # the value of the error, with the gradient of the loss
            losses = losses - losses.detach() + (losses > -logs.detach().amax(1).T)
        if self.rho:
            bounds = lipschitz_bound(head.weight.unflatten(0, (self.heads, -1)), features)
            losses = losses + self.radii[rows] * bounds.T[labels]
        if self.dro:
            loss = self.dro((seen * losses).flatten(), self.groups.index_select(0, rows).flatten())
        else:
            loss = (losses * (seen / seen.sum(0).clamp_min(1))).sum()
        if self.pull:
            loss = loss + self.pull * spread_within_classes(features, labels, logs.shape[1])
        return loss
