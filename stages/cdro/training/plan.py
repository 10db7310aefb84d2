"""What a method decides: which images to learn from, how often, and by which groups."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cdro.arrays import Floats, Ints
from cdro.groups.groups import Groups


@dataclass(frozen=True)
class Plan:
    labels: Ints  # every image's class
    rows: Ints  # the images to learn from
    validation: Ints  # the images that checkpoints are judged on
    groups: Groups | None = None  # with none, they are judged by average accuracy
    odds: Floats | None = None  # of drawing each of `rows`; with none, they are shuffled
    robust: bool = False  # whether the loss is Group DRO's

    def parts(self) -> list[object]:
        """All that tells one plan from another."""
        groups = [self.groups.names, self.groups.ids] if self.groups else []
        return [self.labels, self.rows, self.validation, self.odds, self.robust, *groups]

    def draw(self, count: int, rng: Generator) -> Ints:
        if self.odds is not None:
            return rng.choice(self.rows, count, p=self.odds / self.odds.sum())
        passes = -(-count // len(self.rows))
        return np.concatenate([rng.permutation(self.rows) for _ in range(passes)])[:count]


def even_odds(groups: Groups, rows: Ints) -> Floats:
    """Odds under which every group that has an image is drawn equally often."""
    return 1 / groups.sizes(rows)[groups.ids[rows]]
