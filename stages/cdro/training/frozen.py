"""What stands in for a body when only the head trains, on stored features."""

import numpy as np
import torch
from torch import Tensor, nn

from cdro.core.arrays import PENULTIMATE, Array
from cdro.core.moments import centred
from cdro.storage.rows import Rows
from cdro.training.methods import Plan
from cdro.training.model import Head

SAMPLE = 20_000  # images that the statistics are taken from
LENGTH = 20  # of a typical feature vector once scaled, so that one learning rate suits any backbone


class FrozenBody(nn.Module):
    """Centres and scales features. In training it also adds another image's variation to each.

    A rare group's few images are soon memorised. Adding `borrow` times a random image's deviation
    from its own group's mean gives them the variety of the whole set, and leaves their group alone.
    """

    centre: Tensor
    deviations: Tensor

    def __init__(self, features: Array | Rows, plan: Plan, borrow: float) -> None:
        super().__init__()
        rows = np.sort(np.random.default_rng(0).permutation(plan.rows)[:SAMPLE])
        sample, self.borrow = features[rows], borrow
        self.gain = LENGTH / float(np.sqrt(sample.var(axis=0).sum()) + 1e-12)
        ids = plan.groups.ids if plan.groups else plan.labels
        deviations = centred(sample, ids[rows]) if borrow else sample[:0]
        self.register_buffer("centre", torch.from_numpy(sample.mean(axis=0)), persistent=False)
        self.register_buffer("deviations", torch.from_numpy(deviations), persistent=False)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        if self.training and self.borrow:
            others = torch.randint(len(self.deviations), [len(features)], device=features.device)
            features = features.add(self.deviations.index_select(0, others), alpha=self.borrow)
        return {PENULTIMATE: (features - self.centre) * self.gain}

    def fold(self, head: Head) -> Head:
        """The same head, for features that have not been centred and scaled."""
        weight = head.weight * np.float32(self.gain)
        return Head(weight, head.bias - weight @ self.centre.numpy(force=True))
