"""A batch's losses, as a function of where its points are moved to."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from cdro.core.errors import CdroError
from cdro.wasserstein.costs import Cost
from cdro.wasserstein.steady import Steady

Function = Callable[..., Tensor]


class Batch:
    """`points` has a flat row for each point: its features, then its weighted labels if they move."""

    def __init__(
        self, loss: Function, model: Function | None, cost: Cost, x: Tensor, y: Tensor | None
    ) -> None:
        if not isinstance(x, Tensor) or not isinstance(y, Tensor | None):
            raise CdroError("x and y should be torch tensors.", "torch.as_tensor makes them.")
        if not x.is_floating_point() or not len(x) or (y is not None and len(y) != len(x)):
            cause = "x should hold floats, a row for each point, and y a row for each of x."
            raise CdroError(cause)
        self.loss, self.model, self.cost, self.shape, self.y = loss, model, cost, x.shape[1:], y
        self.points, self.steady = x.reshape(len(x), -1), Steady(model)
        self.widths = [self.points.shape[1]]
        if cost.label_weight is not None:
            if y is None or not y.is_floating_point():
                cause = "Only real-valued labels can move. For classes, use a cost like t-NC-1-2."
                raise CdroError(cause)
            self.widths.append(y[0].numel())
            labels = cost.label_weight * y.reshape(len(y), -1).to(x.dtype)
            self.points = torch.cat([self.points, labels], dim=1)

    def losses(self, moved: Tensor, *, trial: bool = True) -> Tensor:
        """From (copies, points, coordinates) to (copies, points). A trial leaves no trace."""
        copies, count, _ = moved.shape
        labels = []
        if self.y is not None and self.cost.label_weight:
            moved, y = moved.split(self.widths, dim=2)
            labels = [(y / self.cost.label_weight).reshape(-1, *self.y.shape[1:]).to(self.y.dtype)]
        elif self.y is not None:
            labels = [torch.cat([self.y] * copies)]
        x = moved.reshape(copies * count, *self.shape).contiguous()
        with self.steady if trial else nullcontext():
            losses = self.loss(x if self.model is None else self.model(x), *labels)
        if losses.numel() != len(x) or (losses.ndim == 0 and len(x) > 1):
            cause = f"The loss should give one number for each of {len(x)} points: {losses.shape}."
            raise CdroError(cause, "Use reduction='none', and sum over any other dimensions.")
        return losses.reshape(copies, count)

    def gradients(self, moved: Tensor) -> tuple[Tensor, Tensor]:
        """The losses at (points, coordinates), and their gradients: 0 where torch can give none."""
        try:
            with torch.inference_mode(False), torch.enable_grad():
                leaf = moved.detach().clone().requires_grad_()
                losses = self.losses(leaf[None].clone())[0]  # a model may write over its input
                (gradients,) = torch.autograd.grad(losses.sum(), leaf)
        except RuntimeError:  # any fault but a missing gradient comes again
            return self.losses(moved[None].clone())[0], torch.zeros_like(moved)
        return losses.detach(), gradients.nan_to_num(0, 0, 0)
