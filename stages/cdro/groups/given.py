"""Checking the features that a caller hands to the labeller."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from cdro.arrays import Array, Ints
from cdro.concepts.embedded import EmbeddedConcept
from cdro.errors import CdroError, first_line
from cdro.models.features import PENULTIMATE, Features
from cdro.settings.schema import FEWEST_CONCEPT_IMAGES


def as_features(given: Any, name: str, images: int | None = None) -> Features:
    """A lone array counts as the penultimate layer's."""
    by_depth = given if isinstance(given, Mapping) else {PENULTIMATE: given}
    try:
        features = {depth: check_array(a, dtype=np.float32) for depth, a in by_depth.items()}
    except ValueError as error:
        raise CdroError(
            f"{name} should be finite numbers, as (images, width). {first_line(error)}"
        ) from error
    lengths = {len(array) for array in features.values()}
    if len(lengths) != 1 or images not in (None, *lengths):
        raise CdroError(
            f"{name} should have one row an image at every depth, and has {sorted(lengths)} rows"
            + ("." if images is None else f" for the {images} classes in y.")
        )
    return features


def as_classes(given: Any) -> tuple[Array, Ints]:
    """The sorted classes, and each image's position among them."""
    try:
        return np.unique(column_or_1d(given), return_inverse=True)
    except ValueError as error:
        raise CdroError(f"y should have one class an image. {first_line(error)}") from error


def as_concept(given: Mapping[Any, Any], features: Features) -> EmbeddedConcept:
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
