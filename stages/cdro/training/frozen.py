"""What stands in for a body when only the head trains, on stored features."""

import numpy as np
import torch
from torch import Tensor, nn

from cdro.core.arrays import PENULTIMATE, Array
from cdro.core.moments import centred
from cdro.data.index import FOLDS
from cdro.storage.rows import Rows
from cdro.training.heads import Head
from cdro.training.methods import Plan

SAMPLE = 20_000  # images that the statistics are taken from
LENGTH = 20  # of a typical feature vector once scaled, so that one learning rate suits any backbone
REACH = 10


class FrozenHead(nn.Linear):
    """Weight decay holds a bias near 0. That steadies a head whose groups are drawn evenly, but
    classes of uneven sizes need one that reaches much further.

    Each fold's head sees features centred on its own images. Else it would take their mean for a bias,
    which has the opposite sign on the fold that grades it.
    """

    centres: Tensor  # (heads, width)

    def __init__(self, centres: Tensor, outputs: int, plan: Plan) -> None:
        super().__init__(centres.shape[1], outputs)
        self.register_buffer("centres", centres, persistent=False)
        self.reach = REACH if plan.weights is None else 1

    def reset_parameters(self) -> None:
        """The loss is convex, and a short training would keep part of a random start."""
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.weight, self.intercept)

    @property
    def intercept(self) -> Tensor:
        weights = self.weight.unflatten(0, (len(self.centres), -1))
        return self.reach * self.bias - (weights @ self.centres[..., None]).flatten()


class FrozenBody(nn.Module):
    """Centres and scales features. In training, each also gets another image's variation.

    A rare group's few images are soon memorised. Adding `borrow` times a random image's deviation
    from its own group's mean gives them the variety of the whole set, and leaves their group alone.
    """

    centre: Tensor
    deviations: Tensor
    first: Tensor  # for each image, where the deviations of its fold start, and how many they are
    count: Tensor

    def __init__(self, features: Array | Rows, plan: Plan, borrow: float) -> None:
        super().__init__()
        rows = np.sort(np.random.default_rng(0).permutation(plan.rows)[:SAMPLE])
        sample, self.borrow = features[rows], borrow
        self.gain = LENGTH / float(np.sqrt(sample.var(axis=0).sum()) + 1e-12)
        arrays = {"centre": sample.mean(axis=0)}
        seen = (plan.seen_by(head, rows) for head in range(plan.heads))
        shifts = [own @ (sample - arrays["centre"]) / max(own.sum(), 1) for own in seen]
        self.centres = torch.tensor(np.array(shifts, "f") * self.gain)  # of each head's images
        if borrow:
            # A head learns to ignore what is borrowed, so an image lends only within its own fold.
            folds = np.zeros_like(plan.labels) if plan.folds is None else plan.folds
            ids = plan.groups.ids if plan.groups else plan.labels
            order = np.argsort(folds[rows], kind="stable")
            first, last = np.searchsorted(folds[rows][order], [folds, folds + 1])
            deviations = centred(sample, (ids * FOLDS + folds)[rows])[order]
            arrays |= {
                "deviations": deviations,
                "first": first.clip(max=len(rows) - 1),
                "count": last - first,
            }
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def varied(self, features: Tensor, rows: Tensor) -> Tensor:
        if not self.borrow:
            return features
        lots = torch.rand(len(rows), device=rows.device)
        lenders = self.first[rows] + (lots * self.count[rows]).long()
        return features.add(self.deviations.index_select(0, lenders), alpha=self.borrow)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {PENULTIMATE: (features - self.centre) * self.gain}

    def fold(self, head: Head) -> Head:
        """The same head, for features that have not been centred and scaled."""
        weight = head.weight * np.float32(self.gain)
        return Head(weight, head.bias - weight @ self.centre.numpy(force=True))
