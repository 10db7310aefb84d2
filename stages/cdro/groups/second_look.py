"""One more depth, for a concept that the backbone leaves unclear. Heads never read it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.core.arrays import Floats, Ints, NamedArrays
from cdro.core.moments import sums_by, unit
from cdro.groups.cavs import readable, scale_for

SECOND_LOOK = "second_look"
CLEAR = 0.7  # trust, from which a second look gains little
NEARLY = 0.9  # of the best depth's contrast, below which it gains little too
Depth = TypeVar("Depth")


class View(NamedTuple):
    concepts: NamedArrays  # by attribute
    images: Callable[[], Floats]  # which take long, the first time


Look = Callable[[], View | str]  # which is called only if needed, and may say why there is no view


def with_look(features: Mapping[str, Depth], depth: Depth) -> dict[str, Depth]:
    """Among the deepest, since of depths that do equally well the shallowest is believed."""
    *others, last = features.items()
    return dict([*others, (SECOND_LOOK, depth), last])


def for_classes(features: Mapping[str, Depth]) -> Depth:
    """The depth that class labels are checked at."""
    return features[SECOND_LOOK if SECOND_LOOK in features else [*features][-1]]


def look_among(features: NamedArrays, concepts: EmbeddedConcepts) -> Look:
    """Takes that depth out of the user's own embeddings, if they have it."""
    if SECOND_LOOK not in features:
        return lambda: ""
    shown = {name: own.features.pop(SECOND_LOOK) for name, own in concepts.items()}
    images = features.pop(SECOND_LOOK)
    return lambda: View(shown, lambda: images)


def promises_more(second: Floats, concept: EmbeddedConcept) -> bool:
    """Whether the `second` features of its images tell the values apart about as well as any depth."""
    best = max(_contrast(own[:], concept.codes) for own in readable(concept.features).values())
    return _contrast(second, concept.codes) > NEARLY * best


def _contrast(features: Floats, codes: Ints) -> float:
    """How much more an image is like the rest of its value than like other values, in deviations."""
    features, own = unit(features), np.eye(codes.max() + 1, dtype=bool)[codes]
    features = (features - features.mean(axis=0)) / scale_for(features.std(axis=0))
    sums = features @ sums_by(features, codes).T - own * np.vecdot(features, features)[:, None]
    likeness = sums / (np.bincount(codes) - own)
    leads = likeness[own] - likeness.mean(axis=1, where=~own)
    return float(leads.mean() / (leads.std() + 1e-9))
