"""What happened in training, one entry a checkpoint."""

from cdro.storage.records import Record


class History(Record, frozen=False):
    step: list[int] = []
    train_loss: list[float] = []
    val_average: list[float] = []
    val_worst_group: list[float] = []  # empty without groups
    group_weights: dict[str, list[float]] = {}  # Group DRO's, by name
    selected_step: int = 0
    # On validation: the plain head's share, the average accuracy, and the worst group's.
    tradeoffs: list[tuple[float, float, float]] = []
    stacked: bool = False  # whether the head is a layer over discriminants
    recoloured: bool = False  # whether images were given other groups' colours
    ignored: list[str] = []  # the attributes that the head was made to ignore
    halved: bool = False  # whether the head was averaged with the plain one, for want of evidence
    steadied: list[str] = []  # the attributes that a head with half of the say cannot see
    # The least that ignoring would have cost, if that was too much.
    refused_cost: float | None = None
    fell_back: bool = False  # whether this one gave way, to the plain model or one that ignores

    def is_best(self) -> bool:
        """Whether no checkpoint beats the last: by the worst group, if any, and then the average."""
        scores = list(zip(self.val_worst_group or self.val_average, self.val_average, strict=True))
        return scores[-1] == max(scores)
