"""A trained classifier as a self-contained folder."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cdro.arrays import Array
from cdro.models.backbone import Backbone
from cdro.models.head import Head
from cdro.storage import load_json, save_arrays, save_json, writing

BODY = "body.safetensors"


@dataclass(frozen=True)
class Model:
    """model.json names the classes, the backbone and its preprocessing. Two files hold weights."""

    folder: Path
    classes: list[str]
    backbone: Backbone
    head: Head

    @property
    def body(self) -> Path:
        return self.folder / BODY

    def save(self, body: Mapping[str, Array] | Path) -> None:
        """`body` is the backbone's weights, or a file that has them."""
        if isinstance(body, Path):
            with body.open("rb") as source, writing(self.body) as copy:
                shutil.copyfileobj(source, copy)
        else:
            save_arrays(self.body, body)
        self.head.save(self.folder / "head.safetensors")
        about = {"classes": self.classes, "backbone": self.backbone.model_dump(mode="json")}
        save_json(self.folder / "model.json", about)

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = load_json(folder / "model.json")
        backbone = Backbone.model_validate(about["backbone"])
        return cls(folder, about["classes"], backbone, Head.load(folder / "head.safetensors"))
