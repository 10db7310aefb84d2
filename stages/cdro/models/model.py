"""A trained classifier as a self-contained folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cdro.arrays import Array
from cdro.errors import CdroError
from cdro.models.backbone import Backbone
from cdro.models.head import Head
from cdro.settings.schema import Precision
from cdro.storage import copy_file, load_json, save_arrays, save_json

BODY = "body.safetensors"
FILES = ("model.json", BODY, "head.safetensors")


@dataclass(frozen=True)
class Model:
    """model.json names the classes, the backbone and its preprocessing. Two files hold weights."""

    folder: Path
    classes: list[str]
    backbone: Backbone
    head: Head
    precision: Precision  # the setting that it was trained and evaluated under

    @property
    def body(self) -> Path:
        return self.folder / BODY

    def save(self, body: Mapping[str, Array] | Path) -> None:
        """`body` is the backbone's weights, or a file that has them."""
        if isinstance(body, Path):
            copy_file(body, self.body)
        else:
            save_arrays(self.body, body)
        self.head.save(self.folder / "head.safetensors")
        about = {"classes": self.classes, "backbone": self.backbone.model_dump(mode="json")}
        save_json(self.folder / "model.json", about | {"precision": self.precision})

    @classmethod
    def load(cls, folder: Path) -> Self:
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise CdroError(
                f"{folder} is not a trained model: it has no {', '.join(missing)}.\n"
                "`dvc repro` makes one in artifacts/model. Copy that folder whole."
            )
        about = load_json(folder / "model.json")
        backbone = Backbone.model_validate(about["backbone"])
        head = Head.load(folder / "head.safetensors")
        return cls(folder, about["classes"], backbone, head, about["precision"])
