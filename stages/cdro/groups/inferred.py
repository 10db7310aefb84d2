"""The result of group inference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cdro.data.attributes import Attribute
from cdro.storage import load_arrays, save_arrays


@dataclass(frozen=True)
class Inferred:
    attributes: dict[str, Attribute]

    def save(self, path: Path) -> None:
        codes = {name: attribute.codes for name, attribute in self.attributes.items()}
        values = {name: attribute.values for name, attribute in self.attributes.items()}
        save_arrays(path, codes, values=values)

    @classmethod
    def load(cls, path: Path) -> Self:
        codes, about = load_arrays(path)
        return cls({name: Attribute(v, codes[name]) for name, v in about["values"].items()})
