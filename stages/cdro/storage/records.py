"""Typed objects as files: settings and results as JSON, and anything with arrays as safetensors."""

import json
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from cdro.core.arrays import Array
from cdro.storage.files import load_json, save_json

ARRAY = "\0array"  # a key that no name of the user's can be


class Record(BaseModel):
    """Checked fields that are stored as one versioned JSON file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def save(self, path: Path) -> None:
        save_json(path, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate(load_json(path))


def to_arrays(value: object) -> dict[str, Array]:
    """Its arrays by number, and the rest as JSON in one more, since a header holds only 100 MB."""
    arrays: dict[str, Array] = {}

    def as_json(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays[number := str(len(arrays))] = np.asarray(part, order="C")
            return {ARRAY: number}
        return str(part) if isinstance(part, PurePath) else vars(part)

    text = json.dumps(value, default=as_json)
    return arrays | {"json": np.frombuffer(text.encode(), np.uint8)}


def from_arrays(arrays: dict[str, Array], kind: Any) -> Any:
    tree = json.loads(bytes(arrays["json"]), object_hook=lambda d: arrays.get(d.get(ARRAY, ""), d))
    # Inside a list, since pydantic takes no configuration for a dataclass at the top.
    adapter = TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))
    return adapter.validate_python([tree])[0]
