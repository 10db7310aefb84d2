"""Concept images as one zip file, with a manifest and a contact sheet."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import ZipFile, ZipInfo

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from cdro.data.attributes import UNKNOWN, Attribute
from cdro.data.images import open_image
from cdro.errors import CdroError
from cdro.storage import load_json, save_json, writing


class ConceptImage(NamedTuple):
    attribute: str
    value: str
    content: bytes  # an image file's
    suffix: str
    origin: dict[str, Any]  # what made it: a prompt and a seed, say


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


@dataclass(frozen=True)
class Concepts:
    """A folder with images.zip, manifest.json and sheet.png."""

    folder: Path
    source: str  # where the images came from, in words
    entries: list[dict[str, Any]]  # file, attribute, value, sha256 and origin of each image
    names: list[str]  # with no images: the attributes to take from the data, or empty for all

    @classmethod
    def write(
        cls, folder: Path, source: str, images: Iterable[ConceptImage], names: Sequence[str] = ()
    ) -> Self:
        entries = []
        with writing(folder / "images.zip") as file, ZipFile(file, "w") as archive:
            for number, (attribute, value, content, suffix, origin) in enumerate(images):
                name = f"{attribute}/{value}/{number:05}{suffix}"
                archive.writestr(ZipInfo(name), content)  # ZipInfo has a fixed date
                digest = hashlib.sha256(content).hexdigest()
                entries.append(
                    {"file": name, "attribute": attribute, "value": value, "sha256": digest}
                    | origin
                )
        concepts = cls(folder, source, entries, list(names))
        concepts._check_distinct()
        concepts._draw_sheet()
        save_json(folder / "manifest.json", {"source": source, "names": names, "images": entries})
        return concepts

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = load_json(folder / "manifest.json")
        return cls(folder, manifest["source"], manifest["images"], manifest["names"])

    def by_value(self) -> dict[tuple[str, str], list[int]]:
        """The images of each (attribute, value), in alphabetical order whatever order they came in."""
        rows: dict[tuple[str, str], list[int]] = {}
        for row, entry in enumerate(self.entries):
            rows.setdefault((entry["attribute"], entry["value"]), []).append(row)
        return dict(sorted(rows.items()))

    def attributes(self) -> dict[str, Attribute]:
        """The value that each image shows. It is unknown for the images of other attributes."""
        attributes: dict[str, Attribute] = {}
        for (name, value), rows in self.by_value().items():
            found = attributes.setdefault(name, Attribute([], np.full(len(self.entries), UNKNOWN)))
            found.codes[rows] = len(found.values)
            found.values.append(value)
        return attributes

    def contents(self, rows: Iterable[int]) -> Iterator[io.BytesIO]:
        with ZipFile(self.folder / "images.zip") as archive:
            for row in rows:
                yield io.BytesIO(archive.read(self.entries[row]["file"]))

    def _check_distinct(self) -> None:
        digests = {
            key: {self.entries[row]["sha256"] for row in rows}
            for key, rows in self.by_value().items()
        }
        for (attribute, value), own in digests.items():
            for (other_attribute, other), theirs in digests.items():
                alike = len(own & theirs) > len(own) / 2
                if alike and attribute == other_attribute and value != other:
                    raise CdroError(
                        f"Most concept images of {attribute}/{value} are also images of "
                        f"{attribute}/{other}, so the two cannot be told apart.\n"
                        "Give each value its own images or prompts."
                    )

    def _draw_sheet(self, columns: int = 10, side: int = 96, caption: int = 24) -> None:
        values = self.by_value()
        sheet = Image.new("RGB", (columns * side, max(len(values), 1) * (side + caption)), "white")
        draw = ImageDraw.Draw(sheet)
        if not values:
            draw.text((4, 4), f"Concepts: {self.source}", "black", font_size=15)
        for line, ((attribute, value), rows) in enumerate(values.items()):
            top = line * (side + caption)
            draw.text((4, top + 4), f"{attribute}: {value} ({len(rows)})", "black", font_size=15)
            for column, file in enumerate(self.contents(rows[:columns])):
                thumbnail = ImageOps.fit(open_image(file, side), (side - 4, side - 4))
                sheet.paste(thumbnail, (column * side + 2, top + caption))
        with writing(self.folder / "sheet.png") as output:
            output.write(png(sheet))
