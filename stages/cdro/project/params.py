"""A project's params.yaml. `python -m cdro.project.params` prints a new one."""

import json
import re
from pathlib import Path

from cdro.config.params import Tree, given_in, initial, read_yaml
from cdro.config.resolve import resolve
from cdro.config.settings import DECLARED, Settings
from cdro.data.listing import find_images

# The paths that DVC watches. A dependency must exist, so each default is a committed, empty folder.
PATHS = {"data.root": "data/raw", "data.images": "data/raw"}
PATHS |= {"concepts.folder": "data/concepts", "model.weights": "data/weights"}
# Hub ids, or folders.
MODELS = "model.backbone", "labels.second_backbone", "concepts.generator", "concepts.search_model"
HEADER = """\
# Change these here, or with `dvc exp run -S name=value`. Most projects need only the first few.
# `preset` takes the value that suits the data set, backbone and recipe: artifacts/settings shows it.

"""


def settings_of(params: object, project: Path) -> Settings:
    """A path at its default counts as not set, unless it is the concepts' and has pictures."""
    given = given_in(params)
    given = {n: v for n, v in given.items() if n not in PATHS or Path(str(v)) != Path(PATHS[n])}
    if find_images(project / PATHS["concepts.folder"]):
        given.setdefault("concepts.folder", PATHS["concepts.folder"])
    return resolve(given, project={name: PATHS[name] for name in ("data.root", "data.images")})


def initial_in_project(name: str) -> object:
    return PATHS.get(name) or initial(name)


def new_params(values: Tree) -> str:
    """Every setting, since `-S` can change only those that the file has, each with its meaning."""
    lines, last = [], ""
    for name, field in DECLARED.items():
        section, _, key = name.rpartition(".")
        if section != last:
            lines.append(f"\n{section}:  # {Settings.model_fields[section].description}")
        line = f"{'  ' * bool(section)}{key}: {_inline(values.get(name, initial_in_project(name)))}"
        lines.append(f"{line:<26}  # {field.description}")
        last = section
    return HEADER + "\n".join(lines) + "\n"


def _inline(value: object) -> str:
    plain = re.fullmatch(r"[\w/][\w/.-]*", text := str(value)) and read_yaml(text) == text
    return str(value) if plain else json.dumps(value, ensure_ascii=False, default=str)


if __name__ == "__main__":
    print(new_params({}), end="")
