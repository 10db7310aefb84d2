"""Checking the features that a caller hands to the labeller."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from cdro.concepts.embedded import EmbeddedConcept
from cdro.errors import CdroError
from cdro.models.features import PENULTIMATE, Features
from cdro.settings.schema import FEWEST_CONCEPT_IMAGES
from cdro.storage import Rows


def as_features(given: Any, name: str, images: int | None = None) -> Features:
    """A lone array counts as the penultimate layer's."""
    by_depth = given if isinstance(given, Mapping) else {PENULTIMATE: given}
    features = {
        depth: a if isinstance(a, Rows) else check_array(a, dtype=np.float32, input_name=name)
        for depth, a in by_depth.items()
    }
    lengths = {len(array) for array in features.values()}
    if len(lengths) != 1 or images not in (None, *lengths):
        raise CdroError(
            f"{name} should have one row an image at every depth, and has {sorted(lengths)} rows"
            + ("." if images is None else f" for the {images} classes in y.")
        )
    return features


def as_concept(given: Mapping[Any, Any] | EmbeddedConcept, features: Features) -> EmbeddedConcept:
    if isinstance(given, EmbeddedConcept):
        return given
    if not isinstance(given, Mapping) or len(given) < 2:
        raise CdroError(
            "concepts should be a dict from each of two or more values to its features."
        )
    parts = {value: as_features(given[value], f"concepts[{value!r}]") for value in sorted(given)}
    expected = {depth: array.shape[1] for depth, array in features.items()}
    counts = [len(next(iter(part.values()))) for part in parts.values()]
    for (value, part), count in zip(parts.items(), counts, strict=True):
        widths = {depth: array.shape[1] for depth, array in part.items()}
        if widths != expected or count < FEWEST_CONCEPT_IMAGES:
            raise CdroError(
                f"concepts[{value!r}] should have at least {FEWEST_CONCEPT_IMAGES} images with X's "
                f"widths {expected}, and has {count} with {widths}."
            )
    joined = {d: np.concatenate([part[d][:] for part in parts.values()]) for d in features}
    return EmbeddedConcept(list(parts), np.repeat(np.arange(len(parts)), counts), joined)
