"""The features of concept images, with the value that each one shows."""

from dataclasses import dataclass
from typing import Literal

from cdro.core.arrays import Floats, Ints


@dataclass(frozen=True)
class EmbeddedConcept:
    """The images of one attribute."""

    values: list[str]
    codes: Ints  # each image's position in `values`
    features: dict[str, Floats]  # by depth
    # Whether the images were searched for in the data, and if so whether any prompt matched.
    origin: Literal["given", "searched", "unmatched"] = "given"


EmbeddedConcepts = dict[str, EmbeddedConcept]  # by attribute
