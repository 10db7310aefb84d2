"""Choosing where a run's concept images come from."""

from pathlib import Path

from cdro.concepts.archive import Concepts
from cdro.concepts.drawn import draw_concepts
from cdro.settings.schema import ConceptSettings


def collect_concepts(settings: ConceptSettings, folder: Path) -> Concepts:
    """Write the concepts to `folder`. There are none for `in_distribution`, which uses the data."""
    if settings.drawing:
        images = draw_concepts(settings.drawing, settings.count, settings.seed)
        return Concepts.write(folder, f"drawn {settings.drawing.figure}", images)
    return Concepts.write(folder, "training images with their true values", [])
