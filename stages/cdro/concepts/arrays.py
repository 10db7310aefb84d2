"""Concepts that the caller gives as embeddings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.core.errors import CdroError
from cdro.core.limits import FEWEST_CONCEPT_IMAGES, check_values
from cdro.data.embeddings import Columns, as_features, columns_of
from cdro.encoders.features import Features, gather


def as_concepts(given: Any, features: Features, columns: Columns) -> EmbeddedConcepts:
    if not isinstance(given, Mapping) or not given:
        raise CdroError("With embeddings, concepts should be {attribute: {value: its embeddings}}.")
    names = sorted(given, key=str)
    return {str(n): as_concept(given[n], f"concepts[{n!r}]", features, columns) for n in names}


def as_concept(given: Any, name: str, features: Features, columns: Columns) -> EmbeddedConcept:
    """`given` maps each value to features that are shaped as the data's."""
    if not isinstance(given, Mapping) or len(given) < 2:
        raise CdroError(f"{name} should be a dict from each of two or more values to its features.")
    check_values(len(given), name)
    columns = columns or next(filter(None, map(columns_of, given.values())), {})
    expected = {depth: array.shape[1] for depth, array in features.items()}
    parts = {v: as_features(given[v], f"{name}[{v!r}]", columns) for v in sorted(given)}
    for value, part in parts.items():
        widths, count = {d: a.shape[1] for d, a in part.items()}, len(next(iter(part.values())))
        if widths != expected or count < FEWEST_CONCEPT_IMAGES:
            needed = f"at least {FEWEST_CONCEPT_IMAGES} rows with X's widths {expected}"
            raise CdroError(f"{name}[{value!r}] needs {needed}, and has {count} with {widths}.")
    codes = np.repeat(range(len(parts)), [len(next(iter(p.values()))) for p in parts.values()])
    return EmbeddedConcept([*map(str, parts)], codes, gather(parts.values()))
