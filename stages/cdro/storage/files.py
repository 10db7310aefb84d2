"""Versioned files. Nothing here uses pickle, and no file appears before it is whole."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cdro.core.arrays import Array
from cdro.core.errors import CdroError

FORMAT, LATEST = 1, 2  # only a model with a stacked head needs the later one
Folder = str | os.PathLike[str]  # as a caller gives one


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once it has been written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode(errors="surrogateescape"))


def save_json(path: Path, content: Mapping[str, Any]) -> None:
    save_text(path, json.dumps({"format": FORMAT, **content}, indent=2, allow_nan=False) + "\n")


def load_json(path: Path) -> dict[str, Any]:
    with _reading(path):
        return _without_version(json.loads(path.read_bytes()), path)


def save_arrays(path: Path, arrays: Mapping[str, Array], **about: Any) -> None:
    """A safetensors file, with `about` as JSON in its header."""
    # One metadata key, because safetensors writes several in a different order each time.
    header = {"cdro": json.dumps({"format": FORMAT, **about})}
    with writing(path) as file:
        file.write(save({name: np.asarray(a, order="C") for name, a in arrays.items()}, header))


def load_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    with _reading(path), safe_open(path, "numpy") as file:
        about = _without_version(json.loads(file.metadata()["cdro"]), path)
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, SafetensorError) as error:
        advice = "Copy it again, or make it again with `dvc repro --force`."
        raise CdroError(f"{path} is damaged or cut short ({error}).", advice) from error


def _without_version(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if (version := content.pop("format", None)) not in range(1, LATEST + 1):
        cause = f"{path} has format {version}, and this release of cdro reads up to {LATEST}."
        raise CdroError(cause, "Upgrade concept-dro, or make it again with `dvc repro --force`.")
    return content


def files_in(path: Path) -> list[Path]:
    """The file itself, or all those in the folder, in order."""
    walked = (Path(d, name) for d, _, names in os.walk(path, followlinks=True) for name in names)
    return sorted(filter(Path.is_file, [path, *walked]))
