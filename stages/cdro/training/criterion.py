"""The loss of a batch under a plan: the mean loss or Group DRO's, and the penalties."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cdro.settings.schema import RobustTraining, Training
from cdro.training.objectives import GroupDROLoss, spread_within_classes, steepness
from cdro.training.plan import Plan


class Criterion(nn.Module):
    labels: Tensor
    groups: Tensor
    radii: Tensor

    def __init__(self, plan: Plan, settings: Training) -> None:
        super().__init__()
        self.register_buffer("labels", torch.as_tensor(plan.labels).long(), persistent=False)
        self.dro: GroupDROLoss | None = None
        self.pull = self.rho = 0.0
        if isinstance(settings, RobustTraining):
            self.pull = settings.pull
            if plan.robust and plan.groups:
                sizes, self.rho = plan.groups.sizes(plan.rows), settings.rho
                self.dro = GroupDROLoss(sizes, settings.step_size, settings.adjustment)
                radii = torch.as_tensor(self.rho / sizes.clip(1) ** 0.5, dtype=torch.float32)
                self.register_buffer("groups", torch.as_tensor(plan.groups.ids), persistent=False)
                self.register_buffer("radii", radii, persistent=False)

    def forward(self, head: nn.Linear, features: Tensor, rows: Tensor) -> Tensor:
        logits, labels = head(features), self.labels[rows]
        if self.dro is None:
            loss = cross_entropy(logits, labels)
        else:
            losses, groups = cross_entropy(logits, labels, reduction="none"), self.groups[rows]
            if self.rho:
                losses = losses + self.radii[groups] * steepness(head, features)[labels]
            loss = self.dro(losses, groups)
        if self.pull:
            loss = loss + self.pull * spread_within_classes(features, labels, logits.shape[1])
        return loss
