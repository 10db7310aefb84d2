"""From a starting point and a plan to a stored model."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from cdro.models.backbone import Backbone
from cdro.models.body import Body
from cdro.models.compute import Compute, tune_process
from cdro.models.head import Head
from cdro.models.model import Model
from cdro.resume import place_for
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings, RobustTraining, Training
from cdro.training.checkpoint import Checkpoint
from cdro.training.frozen import FrozenBody
from cdro.training.loop import Trainer
from cdro.training.plan import Plan


@dataclass(frozen=True)
class Learner:
    """What is trained. Given penultimate features as `inputs`, and not pixels, that is the head."""

    classes: list[str]
    backbone: Backbone
    weights: Path
    inputs: Rows
    compute: ComputeSettings
    scratch: Path  # where an unfinished run keeps its checkpoint
    checkpoints: list[Path] = field(default_factory=list, init=False)

    def train(self, plan: Plan, settings: Training) -> Trainer:
        tune_process()
        torch.manual_seed(settings.seed)
        compute, checkpoint = Compute.choose(self.compute, self.backbone), None
        body: nn.Module
        if len(self.inputs.shape) == 2:
            borrow = settings.borrow if isinstance(settings, RobustTraining) else 0
            body = FrozenBody(self.inputs, plan, borrow)
            compute = Compute(compute.device, torch.float32)
        else:
            body = Body(self.backbone, self.weights)
            start = self.classes, self.backbone, self.weights, self.inputs.path, str(compute)
            checkpoint = Checkpoint(place_for(self.scratch, *start, *plan.parts(), settings))
            self.checkpoints.append(checkpoint.path)
        head = nn.Linear(self.backbone.width, len(self.classes))
        trainer = Trainer(body, head, self.inputs, plan, settings, compute)
        trainer.run(checkpoint)
        return trainer

    def fit(self, plan: Plan, settings: Training, folder: Path, history: Path) -> bool:
        """Train a new classifier. Returns whether this is the process that wrote it to `folder`."""
        trainer = self.train(plan, settings)
        if not trainer.compute.team.leads:
            return False
        body, layer = trainer.body, trainer.head
        head = Head(layer.weight.numpy(force=True), layer.bias.numpy(force=True))
        if isinstance(body, FrozenBody):
            head = body.fold(head)
        weights = body.weights() if isinstance(body, Body) else self.weights
        Model(folder, self.classes, self.backbone, head, self.compute.precision).save(weights)
        trainer.history.save(history)
        return True

    def drop_checkpoints(self) -> None:
        """For when nothing that is left to do can fail."""
        for path in self.checkpoints:
            path.unlink()
