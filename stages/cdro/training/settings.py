"""The settings under `erm` and `dro`."""

from typing import Literal

from cdro.core.settings import Count, NonNegative, Positive, Seed, Share, setting
from cdro.storage.records import Record

Augmentation = Literal["none", "affine", "mirror"]


class Training(Record):
    optimizer: Literal["sgd", "adam", "adamw"] = setting("sgd, adam or adamw")
    lr: Positive = setting("the learning rate")
    weight_decay: NonNegative = setting("as in torch.optim")
    batch_size: Count = setting("images a step")
    steps: Count | None = setting("a budget that does not grow with the data", None)
    epochs: Count | None = setting("in place of steps", None)
    schedule: Literal["constant", "cosine"] = setting("cosine or constant")
    augment: Augmentation = setting("affine, mirror or none", "none", needs="trained body")
    select: Literal["best", "last"] = setting("the best checkpoint on val, or the last")
    head: Literal["best", "linear"] = setting(
        "best, of stacked and linear", "linear", "frozen body"
    )

    seed: Seed


class RobustTraining(Training):
    step_size: NonNegative = setting("of the group weights", 0.01, needs="Group DRO")
    adjustment: NonNegative = setting("C in small groups' bonus, C / sqrt(size)", 0, "Group DRO")
    rho: NonNegative = setting("Wasserstein radii, rho / sqrt(size)", 0, needs="Group DRO")
    smallest: Count = setting("images in a group; a class's smaller ones are pooled", 1)
    fallback: bool = setting("to the plain model, unless this one does better", False, "our method")
    tradeoff: Share = setting("the plain head's share, for average accuracy", 0, "frozen body")
    max_cost: Share = setting("in accuracy, of ignoring a concept", 0.009, needs="frozen body")
    pull: NonNegative = setting("penalty on features' spread in a class", 0, needs="balanced body")
    borrow: NonNegative = setting("how much of another image's variation", 0, needs="balanced head")
    recolour: bool = setting("whether images get other groups' colours", False, "balanced body")

    method: str
