"""A pipeline's files, which are named here without importing what reads them."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any


class Artifact:
    """A file or folder. `kind` names its type in cdro.

    A type with `save` and `load` methods is stored by those. Any other may be made of dataclasses,
    records, dicts, lists and arrays.
    """

    def __init__(self, path: str, kind: str) -> None:
        self.path, self.kind = Path(path), kind

    def save(self, value: Any) -> None:
        from cdro.storage import files, records

        if hasattr(value, "save"):
            return value.save(self.path)
        return files.save_arrays(self.path, records.to_arrays(value))

    def load(self) -> Any:
        from cdro.storage import files, records

        if hasattr(kind := resolve_name(f"cdro.{self.kind}"), "load"):
            return kind.load(self.path)
        return records.from_arrays(files.load_arrays(self.path)[0], kind)
