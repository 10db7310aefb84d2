"""Signs that an audited model does better on these images than it would on new ones."""

import numpy as np

from cdro.core.arrays import Flags, Ints
from cdro.data.index import Index
from cdro.training.sketch import share_seen

SEEN = 0.2  # the share of a model's own training images at which they would flatter it
TOO_GOOD = 0.015  # the error rate of a good model that has learned most of the images by heart
UNANSWERED = 0.02  # of the images. A model may keep silent just where it would be wrong
MEMORY = "A model can be right on those by memory, so audit it on images that it has not seen."


def flattery(index: Index, predicted: Ints, wanted: int, sketch: Flags | None) -> list[str]:
    """Of the `wanted` images, the index's graded ones have a prediction."""
    rows, found = index.graded, []
    errors = int((predicted != index.labels[rows]).sum())
    held_out = index.splits[rows].all() and {"val", "test"} & {*index.given}
    share = 0 if sketch is None or index.hashes is None else share_seen(sketch, index.hashes[rows])
    if share > SEEN:
        found.append(
            f"At least {share:.0%} of these images are in the model's own training set. {MEMORY}"
        )
    elif "train" in index.given and np.isin(rows, index.rows("train")).mean() > SEEN:
        found.append(f"These are the data's training images, and may be the model's. {MEMORY}")
    elif errors <= TOO_GOOD * len(rows) and not held_out:
        found.append(
            f"The model gets {errors} of {len(rows):,} images wrong, as on its own training set. "
            f"{MEMORY} If these are such, put them in a folder or split called test."
        )
    if wanted - len(rows) > UNANSWERED * wanted:
        found.append(
            f"The model has no prediction for {wanted - len(rows):,} of {wanted:,} images, which may "
            "be its hardest. Give one for each, or take them out of the data."
        )
    return found
