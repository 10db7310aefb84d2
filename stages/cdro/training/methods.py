"""The methods that `method` can name. Each makes a plan for the one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from cdro.core.arrays import Flags, Floats, Ints
from cdro.data.index import FOLDS
from cdro.groups.groups import Groups
from cdro.training.recolouring import Palette

# From the groups, the rows to learn from, and a function that trains a short ERM model and says which
# of those rows it gets wrong, to each row's sampling weight.
Sampler = Callable[[Groups, Ints, Callable[[], Flags]], Floats]


@dataclass(frozen=True)
class Plan:
    labels: Ints  # every image's class
    rows: Ints  # the images to learn from
    validation: Ints  # the images that checkpoints are judged on
    groups: Groups | None = None  # those to learn from
    weights: Floats | None = None  # for sampling each of `rows`; with none, they are shuffled
    robust: bool = False  # whether the loss is Group DRO's
    judged: Groups | None = None  # those of `validation`. With none, its average accuracy counts
    folds: Ints | None = None  # every image's. A head that ignores each trains beside the final one
    by_errors: bool = False  # whether Group DRO's weights follow error rates, and not losses
    palette: Palette | None = None  # for recolouring images

    @property
    def heads(self) -> int:
        return 1 if self.folds is None else FOLDS + 1

    @property
    def noise(self) -> float:
        """The most that the standard error of a validation score can be."""
        sizes = self.judged.sizes(self.validation) if self.judged else [len(self.validation)]
        return float(0.5 / np.sqrt(min(filter(None, sizes))))

    def seen_by(self, head: int, rows: Ints) -> Flags:
        return np.ones(len(rows), bool) if self.folds is None else self.folds[rows] != head

    def score(self, rows: Ints, correct: Flags) -> tuple[float, float]:
        """The worst group's accuracy on some of the validation images, and their average."""
        average = float(correct.sum() / max(len(rows), 1))
        shares = self.judged.shares(rows, correct) if self.judged else np.empty(0)
        return float(np.nanmin([average, *shares])), average

    def draw(self, count: int, rng: Generator) -> Ints:
        if self.weights is not None:
            return rng.choice(self.rows, count, p=self.weights / self.weights.sum())
        passes = -(-count // len(self.rows))
        return np.concatenate([rng.permutation(self.rows) for _ in range(passes)])[:count]


def even_groups(groups: Groups, rows: Ints, errors: Callable[[], Flags]) -> Floats:
    return 1 / groups.sizes(rows)[groups.ids[rows]]


def half_errors(groups: Groups, rows: Ints, errors: Callable[[], Flags]) -> Floats:
    """Just Train Twice (Liu et al., ICML 2021): errors are drawn as often as all the rest together."""
    missed = errors()
    return np.where(missed, 1 / max(missed.sum(), 1), 1 / max((~missed).sum(), 1))


@dataclass(frozen=True)
class Method:
    """Every method selects its checkpoint by the worst group of val."""

    title: str
    sampler: Sampler | None = None  # with none, the images are shuffled
    groups: Literal["no", "inferred", "true"] = "inferred"  # the group labels that it learns from
    group_dro: bool = False  # whether the loss is Group DRO's, and not the mean
    split: Literal["train", "val"] = "train"  # the images that it learns from
    head_only: bool = False  # whether it keeps the ERM model's backbone


METHODS = {
    "concept_dro": Method("Concept DRO", even_groups, group_dro=True),
    "erm": Method("ERM, selected by group", groups="no"),
    "reweight": Method("Reweighting", even_groups),
    "jtt": Method("JTT", half_errors, groups="no"),
    "dfr": Method("DFR", even_groups, split="val", head_only=True),  # Kirichenko et al., ICLR 2023
    "oracle": Method("Oracle", even_groups, groups="true", group_dro=True),
}
