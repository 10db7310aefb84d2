"""Concept images, with the value that each one shows."""

import hashlib
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, Self

from PIL import Image, ImageDraw, ImageOps

from cdro.core.errors import CdroError
from cdro.data.dataset import Dataset
from cdro.data.image_sets import File, ImageFiles, content_of
from cdro.data.images import png
from cdro.storage.files import load_json, save_json, writing


class ConceptImage(NamedTuple):
    attribute: str
    value: str
    file: File
    suffix: str
    origin: dict[str, Any]  # what made it: a prompt and a seed, say

    @classmethod
    def of_data(cls, attribute: str, value: str, data: Dataset, row: int, **origin: str) -> Self:
        path, images = data.index.paths[row], data.images
        file = images.files[row] if isinstance(images, ImageFiles) else images.content(row)
        return cls(attribute, value, file, Path(path).suffix or ".png", {"path": path, **origin})


@dataclass(frozen=True)
class Concepts:
    source: str  # where the images came from, in words
    entries: list[dict[str, Any]]  # file, attribute, value, sha256 and origin of each image
    images: ImageFiles
    warnings: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # attributes of which a search found nothing

    @classmethod
    def of(cls, source: str, images: Iterable[ConceptImage]) -> Self:
        entries, files = [], []
        for number, (attribute, value, file, suffix, origin) in enumerate(images):
            folders = (name.replace("/", "_").replace("..", "_") for name in (attribute, value))
            name = "/".join([*folders, f"{number:05}{suffix}"])
            about = {"attribute": attribute, "value": value}
            about["sha256"] = hashlib.sha256(content_of(file)).hexdigest()
            entries.append({"file": name, **about, **origin})
            files.append(file)
        concepts = cls(source, entries, ImageFiles(files, [entry["sha256"] for entry in entries]))
        concepts._check_distinct()
        return concepts

    def save(self, folder: Path) -> None:
        """As images.zip, manifest.json and a contact sheet, sheet.png."""
        with writing(folder / "images.zip") as file, zipfile.ZipFile(file, "w") as archive:
            for row, entry in enumerate(self.entries):  # a ZipInfo has a fixed date
                archive.writestr(zipfile.ZipInfo(entry["file"]), self.images.content(row))
        with writing(folder / "sheet.png") as file:
            file.write(png(self._sheet()))
        about = {"source": self.source, "warnings": self.warnings, "absent": self.absent}
        save_json(folder / "manifest.json", about | {"images": self.entries})

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest, archive = load_json(folder / "manifest.json"), zipfile.Path(folder / "images.zip")
        entries = manifest["images"]
        images = ImageFiles([archive / e["file"] for e in entries], [e["sha256"] for e in entries])
        return cls(manifest["source"], entries, images, manifest["warnings"], manifest["absent"])

    def by_attribute(self) -> dict[str, dict[str, list[int]]]:
        """The images of each attribute's values, in alphabetical order whatever order they came in."""
        found: dict[str, dict[str, list[int]]] = {}
        keys = ((entry["attribute"], entry["value"], row) for row, entry in enumerate(self.entries))
        for attribute, value, row in sorted(keys):
            found.setdefault(attribute, {}).setdefault(value, []).append(row)
        return found

    @property
    def searched(self) -> bool:
        return {"prompt", "path"} <= self.entries[0].keys()

    def by_title(self) -> dict[str, list[int]]:
        values = ((a, v, rows) for a, own in self.by_attribute().items() for v, rows in own.items())
        return {f"{name}: {value} ({len(rows):,} images)": rows for name, value, rows in values}

    def _check_distinct(self) -> None:
        for attribute, values in self.by_attribute().items():
            digests = {value: {*map(self.images.digest, rows)} for value, rows in values.items()}
            for value, other in permutations(values, 2):
                if len(digests[value] & digests[other]) > len(digests[value]) / 2:
                    cause = f"{attribute}: {value} and {other} cannot be told apart."
                    raise CdroError(cause, "They share most of their images. Give each its own.")

    def _sheet(self, columns: int = 10, side: int = 96, caption: int = 24) -> Image.Image:
        values = self.by_title()
        sheet = Image.new("RGB", (columns * side, len(values) * (side + caption)), "white")
        draw = ImageDraw.Draw(sheet)
        for line, (title, rows) in enumerate(values.items()):
            top = line * (side + caption)
            draw.text((4, top + 4), title, "black", font_size=15)
            for column, row in enumerate(rows[:columns]):
                thumbnail = ImageOps.pad(self.images.open(row, side), (side - 4,) * 2, color="#ddd")
                sheet.paste(thumbnail, (column * side + 2, top + caption))
        return sheet
