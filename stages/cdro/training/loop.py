"""The training loop. It waits for the device only at checkpoints."""

import math
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from cdro.core.arrays import PENULTIMATE, Array, Flags, Floats, Ints, chunks
from cdro.core.errors import CdroError
from cdro.encoders.body import Body, as_pixels
from cdro.encoders.compute import Compute
from cdro.encoders.tuning import autocast
from cdro.runtime.parallel import progress
from cdro.storage.rows import Rows
from cdro.training.augment import augment, recoloured
from cdro.training.batches import Batches
from cdro.training.checkpoint import Checkpoint
from cdro.training.frozen import FrozenBody
from cdro.training.history import History
from cdro.training.methods import Plan
from cdro.training.objectives import Criterion
from cdro.training.optimizer import Optimizer
from cdro.training.replay import Forward, replayed
from cdro.training.settings import Training

# A budget of steps has this many checkpoints, or fewer if validation would take over a third of the
# time. A budget of epochs has one after each.
CHECKPOINTS = 20
WARM_UP = 0.05  # of the cosine schedule's steps
REPLAYED = 30  # steps, from which a recording of their kernels repays its making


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
        if compute.world.size > 1 and compute.kind == "cuda":
            # torch's own converter would drop the activations that timm folds into its norms.
            from timm.layers.norm_act import convert_sync_batchnorm

            convert_sync_batchnorm(self.network)
        if compute.compile:
            body.compile()
        self.forward: Forward = body
        if compute.world.size > 1:  # the head needs no averaging: every process has the whole loss
            self.forward = DistributedDataParallel(body, find_unused_parameters=True)
        self.batches = Batches(inputs, compute)
        self.criterion = Criterion(plan, settings).to(compute.device)
        self.optimizer = Optimizer(self.network.parameters(), settings)
        self.selected = deepcopy(self.network.state_dict())
        self.history = History()
        self.scores: list[list[float]] = (
            [] if plan.folds is None else [[] for _ in range(plan.heads)]
        )

        # The number of images drawn between one checkpoint and the next.
        self.rounds = [len(plan.rows)] * (settings.epochs or 0)
        if settings.steps:
            most = math.ceil(1.5 * settings.steps * settings.batch_size / len(plan.validation))
            parts = chunks(settings.steps, math.ceil(settings.steps / min(CHECKPOINTS, most)))
            self.rounds = [(part.stop - part.start) * settings.batch_size for part in parts]
        self.steps = sum(math.ceil(images / settings.batch_size) for images in self.rounds)
        self.step = 0
        alone = compute.kind == "cuda" and compute.world.size == 1 and not compute.compile
        if alone and isinstance(body, Body) and self.steps >= REPLAYED:
            shape = settings.batch_size, *inputs.shape[1:]
            pixels = as_pixels(torch.zeros(shape, dtype=torch.uint8, device=compute.device))
            self.forward = replayed(body, pixels, compute)

    def run(self, checkpoint: Checkpoint | None = None) -> History:
        """Train, and leave the network at the selected checkpoint."""
        world = self.compute.world
        if checkpoint:
            self.history = checkpoint.restore(self._state())
            world.barrier()
        done = len(self.history.step)
        self.step = self.history.step[-1] if done else 0
        action = f"Resuming at step {self.step:,}" if done else "Training"
        with progress(f"{action} ({self.compute})", self.steps, "step", self.step) as self.bar:
            for number, images in list(enumerate(self.rounds))[done:]:
                # Each round has its own seed, so no random state has to be kept to resume.
                rng = np.random.default_rng([self.settings.seed, number])
                torch.manual_seed(rng.integers(2**63))
                loss = self._train_on(self.plan.draw(images, rng), rng)
                correct = self.correct(self.plan.validation)
                self._record(loss, correct)
                self._select(correct)
                if checkpoint and world.rank == 0:
                    checkpoint.offer(self._state(), self.history)
        self.network.load_state_dict(self.selected)
        return self.history

    def _state(self) -> dict[str, Tensor]:
        """Every tensor that training changes."""
        state = self.network.state_dict(prefix="network.")
        state |= self.criterion.state_dict(prefix="loss.")
        state |= {f"selected.{name}": tensor for name, tensor in self.selected.items()}
        for kind, tensors in self.optimizer.state.items():
            state |= {f"{kind}.{number}": tensor for number, tensor in enumerate(tensors)}
        return state

    def _train_on(self, rows: Ints, rng: np.random.Generator) -> float:
        """One step for each batch of `rows`. Returns the mean loss."""
        self.network.train()
        losses = []
        for batch, inputs in self._varied(rows, rng):
            features = self._features(inputs, len(batch), self.settings.augment)
            loss = self.criterion(self.head, features, batch)
            self.optimizer.step(self.optimizer.gradients(loss), self._learning_rate())
            losses.append(loss.detach())
            self.step += 1
            self.bar.update()
        seen = torch.stack(losses).cpu()
        finite = seen.isfinite()
        finite[-1] &= all(weights.isfinite().all() for weights in self.network.parameters())
        if not finite.all():
            step = self.step - len(seen) + int(finite.byte().argmin()) + 1
            advice = f"The learning rate (lr: {self.settings.lr:g}) may be too high: try a tenth."
            raise CdroError(f"The loss stopped being a number at step {step:,}.", advice)
        return float(seen.mean())

    def _varied(self, rows: Ints, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """The batches, with what their images borrow from other groups."""
        size, palette = self.settings.batch_size, self.plan.palette
        batches = self.batches(rows, size)
        if isinstance(body := self.body, FrozenBody):
            return ((batch, body.varied(inputs, batch)) for batch, inputs in batches)
        if palette is None:
            return batches
        matrices = torch.from_numpy(palette.matrices(rows, rng)).to(self.compute.device)
        return (
            (batch, recoloured(inputs, self.batches.share(own)))
            for (batch, inputs), own in zip(batches, matrices.split(size), strict=True)
        )

    def _features(self, inputs: Tensor, count: int, augmentation: str) -> Tensor:
        """The features of a whole batch of `count`, of which `inputs` is this process's share."""
        world = self.compute.world
        if inputs.dtype == torch.uint8:
            inputs = augment(as_pixels(inputs), augmentation, count, world.share(count))
        with autocast(self.compute):
            return world.gather(self.forward(inputs)[PENULTIMATE].float(), count)

    def _learning_rate(self) -> float:
        if self.settings.schedule == "constant":
            return self.settings.lr
        done = (self.step + 0.5) / self.steps
        return self.settings.lr * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2

    def _select(self, correct: Flags) -> None:
        """Keep each head that is at its best.

        With folds, none is judged by the images that it will be graded on, and an earlier checkpoint
        stays only if it is clearly better.
        """
        plan, last, state = self.plan, self.settings.select == "last", self.network.state_dict()
        chosen = []
        for head, scores in enumerate(self.scores):
            seen = plan.seen_by(head, plan.validation)
            scores.append(plan.score(plan.validation[seen], correct[seen])[0])
            chosen.append(last or scores[-1] >= max(scores) - plan.noise)
        chosen = chosen or [last or self.history.is_best()]
        if chosen[-1]:
            self.history.selected_step = self.step
        for name, tensor in state.items():
            if all(chosen):
                self.selected[name] = tensor.clone()
            elif any(chosen):  # then the heads' layer is all that trains
                self.selected[name].view(plan.heads, -1)[chosen] = tensor.view(plan.heads, -1)[
                    chosen
                ]

    def _record(self, loss: float, correct: Flags) -> None:
        history, groups, dro = self.history, self.plan.groups, self.criterion.dro
        average = float(correct.mean())
        history.step.append(self.step)
        history.train_loss.append(loss)
        history.val_average.append(average)
        self.bar.set_postfix_str(f"validation {average:.1%}", refresh=False)
        if self.plan.judged:
            worst = self.plan.score(self.plan.validation, correct)[0]
            history.val_worst_group.append(worst)
            self.bar.set_postfix_str(f"worst validation group {worst:.1%}", refresh=False)
        if groups and dro:
            final = dro.weights.view(dro.heads, -1)[-1, :-1].tolist()
            for name, weight in zip(groups.names, final, strict=True):
                history.group_weights.setdefault(name, []).append(weight)

    def correct(self, rows: Ints) -> Flags:
        return self.logits(rows).argmax(axis=1) == self.plan.labels[rows]

    @torch.no_grad()
    def logits(self, rows: Ints) -> Floats:
        """An image that has a fold is judged by the head that ignores it."""
        self.network.eval()
        batches = self.batches(rows, max(self.settings.batch_size, 128))
        found = []
        for batch, inputs in batches:
            every = self.head(self._features(inputs, len(batch), "none"))
            judges = -1 if self.plan.folds is None else self.plan.folds[batch.cpu().numpy()]
            found.append(every.view(len(batch), self.plan.heads, -1)[np.arange(len(batch)), judges])
        return torch.cat(found).cpu().numpy()
