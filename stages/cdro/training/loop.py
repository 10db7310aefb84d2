"""The training loop. It waits for the device only at checkpoints."""

import math
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cdro.arrays import Array, Flags, Ints
from cdro.errors import CdroError
from cdro.models.body import as_pixels
from cdro.models.compute import Compute
from cdro.models.features import PENULTIMATE
from cdro.progress import progress
from cdro.settings.schema import RobustTraining, Training
from cdro.storage import Rows, chunks
from cdro.training.augment import augment
from cdro.training.batches import Batches
from cdro.training.history import History
from cdro.training.objectives import GroupDROLoss, spread_within_classes
from cdro.training.optimizer import Optimizer
from cdro.training.plan import Plan

CHECKPOINTS = 20  # in a budget given in steps; one given in epochs has a checkpoint after each
WARM_UP = 0.05  # of the cosine schedule's steps


class Trainer:
    """Trains `body` and `head` in place. `inputs` holds a row for every image."""

    def __init__(
        self,
        body: nn.Module,
        head: nn.Linear,
        inputs: Array | Rows,
        plan: Plan,
        settings: Training,
        compute: Compute,
    ) -> None:
        self.body, self.head, self.plan = body, head, plan
        self.settings, self.compute = settings, compute
        self.network = nn.ModuleList([body, head]).to(compute.device)
        self.batches = Batches(inputs, compute.device)
        self.labels = torch.as_tensor(plan.labels, device=compute.device).long()
        self.optimizer = Optimizer(self.network.parameters(), settings)
        self.history = History()
        self.pull = settings.pull if isinstance(settings, RobustTraining) else 0
        self.dro: GroupDROLoss | None = None
        if plan.robust and plan.groups and isinstance(settings, RobustTraining):
            sizes = plan.groups.sizes(plan.rows)
            self.dro = GroupDROLoss(sizes, settings.step_size, settings.adjustment)
            self.dro.to(compute.device)
            self.groups = torch.as_tensor(plan.groups.ids, device=compute.device)

        # The number of images drawn between one checkpoint and the next.
        self.rounds = [len(plan.rows)] * (settings.epochs or 0)
        if settings.steps:
            parts = chunks(settings.steps, math.ceil(settings.steps / CHECKPOINTS))
            self.rounds = [(part.stop - part.start) * settings.batch_size for part in parts]
        self.steps = sum(math.ceil(images / settings.batch_size) for images in self.rounds)
        self.step = 0

    def run(self) -> History:
        """Train, and leave the network at the selected checkpoint."""
        best_score, best_state = (-1.0, -1.0), {}
        with progress(f"Training ({self.compute})", self.steps, "step") as self.bar:
            for number, images in enumerate(self.rounds):
                rng = np.random.default_rng([self.settings.seed, number])
                torch.manual_seed(rng.integers(2**63))
                score = self._checkpoint(self._learn(self.plan.draw(images, rng)))
                if score >= best_score or self.settings.select == "last":
                    best_score, best_state = score, deepcopy(self.network.state_dict())
                    self.history.selected_step = self.step
        self.network.load_state_dict(best_state)
        return self.history

    def _learn(self, rows: Ints) -> float:
        """One step for each batch of `rows`. Returns the mean loss."""
        self.network.train()
        losses = []
        for batch, inputs in self.batches(rows, self.settings.batch_size):
            loss = self._loss(batch, inputs)
            self.optimizer.descend(loss, self._learning_rate())
            losses.append(loss.detach())
            self.step += 1
            self.bar.update()
        seen = torch.stack(losses).cpu()
        finite = seen.isfinite()
        finite[-1] &= all(weights.isfinite().all() for weights in self.network.parameters())
        if not finite.all():
            raise CdroError(
                f"The loss stopped being a number at step "
                f"{self.step - len(seen) + int(finite.byte().argmin()) + 1:,}, so no model was kept.\n"
                f"The learning rate (lr: {self.settings.lr:g}) is probably too high: try a tenth."
            )
        return float(seen.mean())

    def _loss(self, batch: Tensor, inputs: Tensor) -> Tensor:
        logits, features = self._forward(inputs, self.settings.augment)
        labels = self.labels[batch]
        if self.dro is None:
            loss = cross_entropy(logits, labels)
        else:
            loss = self.dro(cross_entropy(logits, labels, reduction="none"), self.groups[batch])
        if self.pull:
            loss = loss + self.pull * spread_within_classes(features, labels, logits.shape[1])
        return loss

    def _forward(self, inputs: Tensor, augmentation: str) -> tuple[Tensor, Tensor]:
        if inputs.dtype == torch.uint8:
            inputs = augment(as_pixels(inputs), augmentation)
        with self.compute.autocast():
            features = self.body(inputs)[PENULTIMATE].float()
        return self.head(features), features

    def _learning_rate(self) -> float:
        if self.settings.schedule == "constant":
            return self.settings.lr
        done = (self.step + 0.5) / self.steps
        return self.settings.lr * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2

    def _checkpoint(self, loss: float) -> tuple[float, float]:
        """Record the network's state on validation. A higher result is a better checkpoint."""
        history, groups = self.history, self.plan.groups
        correct = self.correct(self.plan.validation)
        worst = average = float(correct.mean())
        history.step.append(self.step)
        history.train_loss.append(loss)
        history.val_average.append(average)
        self.bar.set_postfix_str(f"validation {average:.1%}", refresh=False)
        if groups:
            worst = float(np.nanmin(groups.shares(self.plan.validation, correct)))
            history.val_worst_group.append(worst)
            self.bar.set_postfix_str(f"worst validation group {worst:.1%}", refresh=False)
        if groups and self.dro:
            for name, weight in zip(groups.names, self.dro.weights.tolist(), strict=True):
                history.group_weights.setdefault(name, []).append(weight)
        return worst, average

    @torch.inference_mode()
    def correct(self, rows: Ints) -> Flags:
        self.network.eval()
        correct = [
            self._forward(inputs, "none")[0].argmax(1) == self.labels[batch]
            for batch, inputs in self.batches(rows, max(self.settings.batch_size, 128))
        ]
        return torch.cat(correct).cpu().numpy()
