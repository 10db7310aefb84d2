"""Whether heads should ship in place of the plain model's, by their worst groups."""

from dataclasses import dataclass

import numpy as np

from cdro.core.arrays import Floats, Ints
from cdro.training.heads import Heads, Reader, Scored, held_out
from cdro.training.ignoring import cost_of, lost_by
from cdro.training.methods import Plan
from cdro.training.stacking import MARGIN
from cdro.training.task import Trained
from cdro.training.tradeoff import mixed

TIE = 0.03  # in accuracy, the most to pay for a tie in the worst group, or for one image there
RISKY = 0.08  # in accuracy, to give up for a few images or for one group, which may be made up


@dataclass(frozen=True)
class Contest:
    plan: Plan
    read: Reader  # what the heads take
    erm: Trained
    plain: Scored  # its heads
    doubtful: bool  # whether the groups may be made up

    @property
    def labels(self) -> Ints:
        return self.plan.labels[self.plan.validation]

    def wins(self, logits: Floats) -> bool:
        return self._beats(logits, self.plain.logits, self.doubtful) and not self._guesses(logits)

    def holds(self, logits: Floats) -> bool:
        """Whether the plain model is not clearly better."""
        return not self._beats(self.plain.logits, logits, doubtful=True)

    def no_worse(self, logits: Floats) -> bool:
        """Any two heads tie on a group that both get all wrong, so a tie must be cheap."""
        lead = self.lead(logits)
        if lead > 0:
            return not self._guesses(logits)
        return lead == 0 and self.lost(logits, self.plain.logits) <= TIE

    def repays(self, logits: Floats, images: float) -> bool:
        """Whether so few images of a group, which may be made up, are worth what they cost."""
        in_training = images * len(self.plan.rows) / len(self.plan.validation)
        return images > 0 and self.lost(logits, self.plain.logits) <= min(TIE * in_training, RISKY)

    def gains(self, logits: Floats) -> bool:
        """Whether they do better in the mean over groups, which a head that guesses does not."""
        after, before = map(self._by_group, (logits, self.plain.logits))
        return bool(np.nanmean(after) > np.nanmean(before))

    def lead(self, logits: Floats) -> float:
        """What their worst group gains, in images of the plain model's worst."""
        assert self.plan.judged
        after, before = map(self._by_group, (logits, self.plain.logits))
        size = self.plan.judged.sizes(self.plan.validation)[np.nanargmin(before)]
        return round(float(size * (np.nanmin(after) - np.nanmin(before))), 6)

    def lost(self, logits: Floats, instead_of: Floats) -> float:
        """In accuracy, over all images."""
        return float(lost_by(logits, instead_of, self.labels).mean())

    def cost(self, logits: Floats) -> float:
        return cost_of(lost_by(logits, self.plain.logits, self.labels), self.labels)

    def averaged(self, first: Scored, second: Scored) -> Scored:
        return mixed(first, second, self.labels)

    def scored(self, heads: Heads) -> Scored:
        return Scored(heads, held_out(heads, self.read, self.plan.validation, self.plan.folds))

    def _guesses(self, logits: Floats) -> bool:
        """Guessing also raises a group that is all wrong, as one of wrong labels is."""
        return self.lost(logits, self.plain.logits) > RISKY and not self.gains(logits)

    def _by_group(self, logits: Floats) -> Floats:
        rows, groups = self.plan.validation, self.plan.judged
        assert groups
        return groups.shares(rows, logits.argmax(axis=1) == self.labels)

    def _beats(self, first: Floats, second: Floats, doubtful: bool) -> bool:
        plan = self.plan
        right = (own.argmax(axis=1) == self.labels for own in (first, second))
        after, before = (plan.score(plan.validation, flags) for flags in right)
        if plan.folds is None:
            return after >= before
        # The smallest groups of one folder are too noisy for a narrow win to count.
        # Where they may be made up, so is a win that only halves a few errors.
        margin = MARGIN * plan.noise
        return after[0] - before[0] >= (
            2 * margin if doubtful else min(margin, (1 - before[0]) / 2)
        )
