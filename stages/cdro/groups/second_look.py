"""One more depth, for a concept that the backbone leaves unclear. Heads never read it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.core.arrays import Floats, NamedArrays

SECOND_LOOK = "second_look"
Depth = TypeVar("Depth")


class View(NamedTuple):
    images: Floats
    concepts: NamedArrays  # by attribute


Look = Callable[[], View | str]  # which is called only if needed, and may say why there is no view


def with_look(features: Mapping[str, Depth], depth: Depth) -> dict[str, Depth]:
    """Among the deepest, since of depths that do equally well the shallowest is believed."""
    *others, last = features.items()
    return dict([*others, (SECOND_LOOK, depth), last])


def look_among(features: NamedArrays, concepts: EmbeddedConcepts) -> Look:
    """Takes that depth out of the user's own embeddings, if they have it."""
    if SECOND_LOOK not in features:
        return lambda: ""
    shown = {name: own.features.pop(SECOND_LOOK) for name, own in concepts.items()}
    view = View(features.pop(SECOND_LOOK), shown)
    return lambda: view
