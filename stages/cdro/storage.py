"""Versioned files. Nothing here uses pickle, and no file appears before it is whole."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cdro.arrays import Array
from cdro.errors import CdroError

FORMAT = 1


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
        file.write(text.encode())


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
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, about


def flattened(tree: Mapping[str, Any]) -> dict[str, Array]:
    """Dicts within dicts of arrays, under names such as `colour/input`."""
    return {
        f"{quote(name, safe='')}/{below}".rstrip("/"): array
        for name, part in tree.items()
        for below, array in (flattened(part) if isinstance(part, Mapping) else {"": part}).items()
    }


def nested(arrays: Mapping[str, Array]) -> dict[str, Any]:
    """The inverse of `flattened`."""
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        *above, last = map(unquote, name.split("/"))
        reduce(lambda branch, key: branch.setdefault(key, {}), above, tree)[last] = array
    return tree


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, SafetensorError) as error:
        raise CdroError(
            f"{path} is damaged or cut short ({error}).\n"
            "Copy it again, or make it again with `dvc repro --force`."
        ) from error


def _without_version(content: dict[str, Any], path: Path) -> dict[str, Any]:
    version = content.pop("format", None)
    if version != FORMAT:
        raise CdroError(
            f"{path} has format {version}, and this release of cdro reads format {FORMAT}.\n"
            "Upgrade concept-dro, or make the file again with `dvc repro --force`."
        )
    return content


def copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as original, writing(target) as copy:
        shutil.copyfileobj(original, copy)


def copy_folder(source: Path, target: Path) -> None:
    """Only the files at its top, which is all that ours have."""
    for file in source.iterdir():
        copy_file(file, target / file.name)
