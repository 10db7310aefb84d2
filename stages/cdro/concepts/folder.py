"""Concepts from the user's own photographs, laid out as attribute/value/image."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cdro.concepts.archive import ConceptImage
from cdro.data.images import Decoder
from cdro.data.listing import find_images, refuse_links
from cdro.errors import CdroError, choose, some
from cdro.limits import check_values
from cdro.settings.schema import FEWEST_CONCEPT_IMAGES

Layout = dict[Path, tuple[str, str]]  # each photograph's attribute and value


def survey(folder: Path, attributes: list[str]) -> Layout:
    """Find and check the photographs of `attributes`, or of all if that is empty. There may be none."""
    refuse_links(folder, folder)
    places = {path: path.relative_to(folder).parts[:-1] for path in find_images(folder)}
    if loose := [path for path, place in places.items() if len(place) < 2]:
        raise CdroError(
            f"concepts.folder: {some(loose, 3)} should lie two folders down.\n"
            f"Lay images out as attribute/value/image, such as {folder}/background/water/1.jpg."
        )
    layout = {path: (place[0], place[1]) for path, place in places.items()}
    if layout and attributes:
        for name in attributes:
            choose("concepts.attributes", name, sorted({found for found, _ in layout.values()}))
        layout = {path: place for path, place in layout.items() if place[0] in attributes}
    counts = Counter(layout.values())
    values = Counter(attribute for attribute, _ in counts)
    for (attribute, value), count in counts.items():
        check_values(values[attribute], folder / attribute)
        if values[attribute] < 2:
            raise CdroError(
                f"concepts.folder: {folder / attribute} has images of one value only, {value}.\n"
                "Add a folder for the alternative, even if that is just the lack of it."
            )
        if count < FEWEST_CONCEPT_IMAGES:
            raise CdroError(
                f"concepts.folder: {folder / attribute / value} has too few images ({count}).\n"
                f"Give each value at least {FEWEST_CONCEPT_IMAGES}. Some dozens are better."
            )
    Decoder.trial(layout).check(len(layout))
    return layout


def photographs(folder: Path, layout: Layout) -> Iterator[ConceptImage]:
    for path, (attribute, value) in layout.items():
        origin = {"path": path.relative_to(folder).as_posix()}
        yield ConceptImage(attribute, value, path.read_bytes(), path.suffix.lower(), origin)
