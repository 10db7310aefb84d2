"""What a reader must know before trusting any figure."""

import numpy as np

from cdro.core.arrays import Flags, Ints
from cdro.data.index import Index
from cdro.groups.groups import Groups

SHIFT = 0.1  # of accuracy, from val to test
FEWEST = 5  # images of a group in val, to say what it should score in test


def collapsed_on(index: Index, predicted: Ints) -> str | None:
    """The class that a model gives to nearly every image, those of other classes too."""
    favourite = np.bincount(predicted).argmax()
    others = predicted[index.labels[index.graded] != favourite]
    everywhere = len(others) and np.mean(others == favourite) >= 0.95
    return index.classes[favourite] if everywhere and favourite < len(index.classes) else None


def shift(index: Index, groups: Groups, on_validation: Flags, on_test: Flags) -> list[str]:
    """Whether test falls far below val, once their groups are mixed alike."""
    seen, sizes = groups.sizes(index.validation), groups.sizes(index.graded)
    both = (seen >= FEWEST) & (sizes > 0)
    if not both.any():
        return []
    weights = sizes[both] / sizes[both].sum()
    before = groups.shares(index.validation, on_validation)[both]
    after = groups.shares(index.graded, on_test)[both]
    variances = (before * (1 - before) + 0.01) / seen[both] + after * (1 - after) / sizes[both]
    if weights @ (before - after) < max(SHIFT, 2 * np.sqrt(weights**2 @ variances)):
        return []
    later = "Val" if index.graded_on_val else "Test"
    earlier = "validation" if index.folds is None else "cross-fitted train"
    drop = f"{weights @ after:.0%} against {weights @ before:.0%}"
    return [
        f"{later} is far below {earlier}: {drop}, with "
        "their groups mixed alike. That is a shift that the named concepts do not explain. Look "
        "for another shortcut among the misclassified images."
    ]
