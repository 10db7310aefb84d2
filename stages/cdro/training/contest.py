"""Whether heads should ship in place of the plain model's, by their worst groups."""

from dataclasses import dataclass

import numpy as np

from cdro.core.arrays import Floats
from cdro.training.heads import Heads, Reader, held_out
from cdro.training.methods import Plan
from cdro.training.stacking import MARGIN


@dataclass(frozen=True)
class Contest:
    plan: Plan
    read: Reader  # what the heads take
    plain: Floats  # the plain model's logits on the validation images

    def wins(self, heads: Heads, doubtful: bool) -> bool:
        """`doubtful` says that the groups may be made up."""
        return self._beats(self._logits(heads), self.plain, doubtful)

    def holds(self, heads: Heads) -> bool:
        """Whether the plain model is not clearly better."""
        return not self._beats(self.plain, self._logits(heads), doubtful=True)

    def gains(self, heads: Heads) -> bool:
        """Whether they do better in the mean over groups, which a head that guesses does not."""
        rows, groups = self.plan.validation, self.plan.judged
        assert groups
        right = (
            own.argmax(axis=1) == self.plan.labels[rows]
            for own in (self._logits(heads), self.plain)
        )
        after, before = (np.nanmean(groups.shares(rows, flags)) for flags in right)
        return bool(after > before)

    def _logits(self, heads: Heads) -> Floats:
        return held_out(heads, self.read, self.plan.validation, self.plan.folds)

    def _beats(self, first: Floats, second: Floats, doubtful: bool) -> bool:
        plan = self.plan
        right = (own.argmax(axis=1) == plan.labels[plan.validation] for own in (first, second))
        after, before = (plan.score(plan.validation, flags) for flags in right)
        if plan.folds is None:
            return after >= before
        # The smallest groups of one folder are too noisy for a narrow win to count.
        # Where they may be made up, so is a win that only halves a few errors.
        margin = MARGIN * plan.noise
        return after[0] - before[0] >= (
            2 * margin if doubtful else min(margin, (1 - before[0]) / 2)
        )
