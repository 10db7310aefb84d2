"""Losses. None of them waits for the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cdro.arrays import Floats, Ints
from cdro.errors import CdroError


class GroupDROLoss(nn.Module):
    """Group DRO (Sagawa et al., ICLR 2020): a mean of group losses that leans toward the worst.

    In training mode each call multiplies a group's weight by exp(step_size * (its mean loss +
    adjustment / sqrt(its size))), and normalises. A group that the batch lacks has a loss of 0,
    and a group of size 0 never has any weight.
    """

    log_weights: Tensor
    bonus: Tensor

    def __init__(
        self,
        sizes: Sequence[int] | Ints | Floats | Tensor,
        step_size: float = 0.01,
        adjustment: float = 0.0,
    ) -> None:
        super().__init__()
        counts = torch.as_tensor(sizes, dtype=torch.float32)
        self.step_size = step_size
        self.register_buffer("log_weights", (counts > 0).float().log().log_softmax(0))
        self.register_buffer("bonus", adjustment * counts.clamp_min(1).rsqrt())

    @property
    def weights(self) -> Tensor:
        return self.log_weights.exp()

    def forward(self, losses: Tensor, groups: Tensor) -> Tensor:
        """`losses` and `groups` have one entry an image."""
        if losses.ndim != 1 or losses.shape != groups.shape:
            raise CdroError(
                f"Give one loss and one group an image, not the shapes {tuple(losses.shape)} and "
                f"{tuple(groups.shape)}.\nUse reduction='none'."
            )
        with torch.no_grad():
            zeros = torch.zeros_like(self.bonus)
            ones = torch.ones_like(losses, dtype=zeros.dtype)
            counts = zeros.index_add(0, groups, ones).clamp_min_(1)
            if self.training:
                means = zeros.index_add(0, groups, losses.to(zeros.dtype)) / counts
                stepped = self.log_weights.add(means + self.bonus, alpha=self.step_size)
                self.log_weights = stepped.log_softmax(0)
            shares = (self.weights / counts)[groups]
        return (shares * losses).sum()


def spread_within_classes(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The share of the features' variance that lies within classes.

    On a batch with even groups, lowering it pulls a class's images together across values.
    """
    members = features.new_zeros(len(labels), classes).scatter_(1, labels[:, None], 1)
    means = members.T @ features / members.sum(0).clamp_min(1)[:, None]
    within, total = (features - members @ means), (features - features.mean(0))
    # The same constant above and below makes constant features the worst case, not the best.
    return (within.square().mean() + 1e-3) / (total.square().mean() + 1e-3)


def steepness(head: nn.Linear, features: Tensor) -> Tensor:
    """For each class, the most that its loss rises when features move by their own spread.

    The worst mean loss within a Wasserstein ball of radius rho is the mean loss plus rho times this.
    With the spread as the unit, a body gains nothing by shrinking the head and growing its features.
    """
    spread = (features.var(0, correction=0).sum() + 1e-12).sqrt()
    return torch.cdist(head.weight, head.weight).amax(1) * spread
