"""What the user set, in params.yaml or in arguments, as flat names such as `dro.lr`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cdro.config.settings import DECLARED, Settings
from cdro.core.errors import CdroError, suggest

Tree = dict[str, Any]
PRESET = "preset"  # as a value, like null, it leaves a setting to the presets


def read_yaml(source: Path | str) -> Any:
    """A file or a text of YAML 1.2, as DVC reads and writes it: `1e-05` is a number."""
    try:
        return YAML(typ="safe").load(source)
    except YAMLError as error:
        raise CdroError(f"{source} is not valid YAML.", f"{error}") from error


def mapping(content: object, name: str) -> Tree:
    if content is not None and not isinstance(content, Mapping):
        raise CdroError(f"{name} should hold names and their values, not {content!r}.")
    return dict(content or {})


def flatten(params: object) -> Tree:
    flat: Tree = {}
    for name, value in mapping(params, "The settings").items():
        if name in Settings.model_fields:
            flat |= {f"{name}.{key}": inner for key, inner in mapping(value, name).items()}
        else:
            flat[name] = value
    return flat


def given_in(params: object) -> Tree:
    """The settings that differ from a new project's. A name that means nothing is refused."""
    given = {}
    for name, value in flatten(params).items():
        if name not in DECLARED:
            section = str(name).rpartition(".")[0]
            near = [known for known in DECLARED if known.rpartition(".")[0] == section]
            raise CdroError(f"There is no setting {name}. {suggest(name, near or DECLARED)}")
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if value not in (None, initial(name)) and str(value).lower() != PRESET:
            given[name] = value
    return given


def initial(name: str) -> object:
    """A setting's value in a new project: its default, unless that depends on other settings."""
    field, (section, _, key) = DECLARED[name], name.rpartition(".")
    varies = name in _IN_PRESETS or (section in ("erm", "dro") and f"training.{key}" in _IN_PRESETS)
    varies |= name == "data.splits"  # -S cannot add names to an empty dict, but can replace a word
    return PRESET if varies or field.is_required() or field.default is None else field.default


def _names_in(presets: Tree, above: str = "") -> set[str]:
    inner = (_names_in(part, name) for name, part in presets.items() if isinstance(part, dict))
    return {f"{above}.{name}" for name in presets}.union(*inner)


PRESETS = read_yaml(Path(__file__).with_name("presets.yaml"))
_IN_PRESETS = _names_in(PRESETS)


def settings_from(data: object, concepts: object, images: object, settings: object) -> Tree:
    """`data` is a path, a DataFrame or None. `concepts` is a folder, or a dict of prompts."""
    named: Tree = {} if images is None else {"data.images": images}
    if isinstance(data, str | os.PathLike):
        named["data.root"] = data
    elif hasattr(data, "columns"):
        named["dataset"] = "custom"
    elif data is not None:
        cause = f"Give a folder, a table's file or a DataFrame, not a {type(data).__name__}."
        raise CdroError(cause, "For embeddings, give their classes too: fit(X, y, concepts=...).")
    if isinstance(concepts, Mapping):
        named |= {"prompt": "mine", "prompts": {"mine": concepts}}
    elif concepts is not None:
        if not isinstance(concepts, str | os.PathLike):
            raise CdroError("concepts should be a folder, or {attribute: {value: prompt}}.")
        named["concepts.folder"] = concepts
    others = flatten(settings)
    if twice := [name for name in named if others.get(name, named[name]) != named[name]]:
        raise CdroError(f"{twice[0]} is given by an argument and by a setting.\nKeep one of them.")
    return ({} if data is None else {"dataset": "custom"}) | others | named
