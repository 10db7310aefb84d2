"""Reading params.yaml, and refusing names that mean nothing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cdro.errors import CdroError, suggest

Tree = dict[str, Any]

DEFAULTS = {
    "dataset": "cmnist_small",
    "prompt": "near",
    "recipe": "tuned",
    "method": "concept_dro",
    "seed": 0,
}
# The paths that DVC watches. A dependency must exist, so each default is a committed, empty folder.
PATHS = {
    "data": {"root": "data/raw", "images": "data/raw"},
    "concepts": {"folder": "data/concepts"},
    "model": {"weights": "data/weights"},
}
TRAINING = (
    *("optimizer", "lr", "weight_decay", "batch_size", "epochs", "steps"),
    *("schedule", "augment", "select"),
)
GENERATION = ("generator", "revision", "steps", "guidance", "size")
SECTIONS = {
    "data": ("root", "images", "seed", "p_corr", "palette", "examples"),
    "concepts": ("folder", "seed", "count", "attributes", *GENERATION),
    "model": ("backbone", "frozen", "weights", "mean", "size", "resize", "squash"),
    "compute": ("device", "precision", "compile", "torchrun"),
    "erm": TRAINING,
    "labels": ("rule", "depth"),
    "dro": (*TRAINING, "step_size", "adjustment", "pull", "borrow", "rho"),
}


def read_yaml(path: Path) -> Tree:
    """YAML 1.2, as DVC reads and writes it: `1e-05` is a number."""
    try:
        return mapping(YAML(typ="safe").load(path), str(path))
    except YAMLError as error:
        raise CdroError(f"{path} is not valid YAML.\n{error}") from error


def without_nulls(params: Tree) -> Tree:
    """What the user set, with every section present and the top-level defaults filled in."""
    _check_names(params, [*DEFAULTS, *SECTIONS, "prompts"], prefix="")
    chosen = DEFAULTS | {name: value for name, value in params.items() if value is not None}
    for section, names in SECTIONS.items():
        given = mapping(params.get(section), section)
        _check_names(given, names, prefix=f"{section}.")
        chosen[section] = {name: value for name, value in given.items() if value is not None}
    return chosen


def mapping(content: object, name: str) -> Tree:
    if content is not None and not isinstance(content, dict):
        raise CdroError(f"{name} should hold `name: value` lines, not {content!r}.")
    return content or {}


def _check_names(given: Tree, names: Iterable[str], prefix: str) -> None:
    valid = [prefix + name for name in names]
    for name in (f"{prefix}{key}" for key in given):
        if name not in valid:
            raise CdroError(f"There is no setting {name}. {suggest(name, valid)}")


PRESETS = read_yaml(Path(__file__).with_name("presets.yaml"))
