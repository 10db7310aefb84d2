"""SGD with momentum, Adam and AdamW, through torch's fused kernels.

`torch.optim`'s classes call the same functions, but creating one imports the compiler. With torch
2.14 on a Zen 5 core that takes 1.5 s in each training stage, longer than a frozen head takes.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from cdro.training.settings import Training


class Optimizer:
    def __init__(self, weights: Iterable[Tensor], settings: Training) -> None:
        self.weights, self.settings = list(weights), settings
        self.state = {"momenta": [torch.zeros_like(w) for w in self.weights]}
        if settings.optimizer != "sgd":
            self.state["squares"] = [torch.zeros_like(w) for w in self.weights]
            self.state["steps"] = [torch.zeros((), device=w.device) for w in self.weights]

    def gradients(self, loss: Tensor) -> list[Tensor]:
        """Each weight's gradient. It is 0 for one that the loss never reaches, like a mask token."""
        for weight in self.weights:
            weight.grad = None
        loss.backward()
        return [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]

    @torch.no_grad()
    def step(self, gradients: list[Tensor], lr: float) -> None:
        weights, state, decay = self.weights, self.state, self.settings.weight_decay
        if self.settings.optimizer == "sgd":
            sgd(
                weights, gradients, list(state["momenta"]),
                lr=lr, weight_decay=decay, momentum=0.9, dampening=0,
                fused=True, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            adam(
                weights, gradients, state["momenta"], state["squares"], [], state["steps"],
                lr=lr, weight_decay=decay, beta1=0.9, beta2=0.999, eps=1e-8,
                fused=True, amsgrad=False, maximize=False,
                decoupled_weight_decay=self.settings.optimizer == "adamw",
            )  # fmt: skip
