"""A trained classifier, and the self-contained folder that stores it. Neither needs torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cdro.core.arrays import Flags
from cdro.core.errors import CdroError
from cdro.encoders.backbone import Architecture, Backbone, load_graph, save_graph
from cdro.encoders.settings import Precision
from cdro.runtime.fingerprint import digest
from cdro.storage.files import load_arrays, load_json, save_arrays, save_json
from cdro.training.heads import Head

ABOUT, BODY, HEAD = "model.json", "body.safetensors", "head.safetensors"
SEEN = "seen.safetensors"


@dataclass(frozen=True)
class Model:
    classes: list[Any]  # text, unless it was fitted on embeddings
    backbone: Backbone | None  # None if it was fitted on embeddings
    head: Head
    precision: Precision  # the setting that it was trained and evaluated under
    columns: list[str] | None = None  # of the embeddings, if they came as a DataFrame
    seen: Flags | None = None  # a sketch of the images that it learned from

    @property
    def body(self) -> Backbone:
        if self.backbone is None:
            raise CdroError("This model takes embeddings, not images.", "Use it through cdro.load.")
        return self.backbone

    def save(self, folder: Path) -> None:
        (folder / ABOUT).unlink(missing_ok=True)  # so that a half-replaced model does not load
        about: dict[str, Any] = {"backbone": None, "columns": self.columns}
        if self.backbone:
            about = {"backbone": self.backbone.architecture.model_dump(mode="json")}
            about |= {} if self.backbone.graph is None else {"graph": digest(self.backbone.graph)}
            save_arrays(folder / BODY, self.backbone.weights)
        save_graph(folder, self.backbone.graph if self.backbone else None)
        save_arrays(folder / HEAD, self.head.to_arrays())
        (folder / SEEN).unlink(missing_ok=True)
        if self.seen is not None:
            save_arrays(folder / SEEN, {"bits": np.packbits(self.seen)})
        about["format"] = 2 if self.head.depths or self.head.kernels else 1
        save_json(folder / ABOUT, {"classes": self.classes, **about, "precision": self.precision})

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = load_json(folder / ABOUT) if (folder / ABOUT).is_file() else {}
        files = [ABOUT, HEAD, *([BODY] if about.get("backbone") else [])]
        if missing := [name for name in files if not (folder / name).is_file()]:
            cause = f"{folder} is not a trained model: it has no {', '.join(missing)}."
            advice = "`dvc repro` makes one in artifacts/model. Copy that folder whole."
            raise CdroError(cause, advice)
        backbone = None
        if about["backbone"]:
            weights, graph = load_arrays(folder / BODY)[0], load_graph(folder)
            # Another model's graph may be left in a folder that this one was copied over.
            graph = graph if digest(graph) == about.get("graph") else None
            backbone = Backbone(Architecture(**about["backbone"]), weights, graph)
        head = Head.from_arrays(load_arrays(folder / HEAD)[0])
        bits = load_arrays(folder / SEEN)[0]["bits"] if (folder / SEEN).is_file() else None
        seen = None if bits is None else np.unpackbits(bits).astype(bool)
        return cls(about["classes"], backbone, head, about["precision"], about.get("columns"), seen)
