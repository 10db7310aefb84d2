"""`cdro init`."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from cdro.concepts.folder import survey as survey_concepts
from cdro.data import custom, table
from cdro.errors import CdroError, some
from cdro.folders import files_in
from cdro.settings.inputs import check_apart
from cdro.settings.params import PATHS, Tree
from cdro.settings.resolve import resolve

PACKAGE = Path(__file__).parent.parent
# A wheel carries the project's files. A checkout has them at its top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent.parent
COPIED = (
    "stages",
    "dvc.yaml",
    "params.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)
KEPT = sorted({f"{path}/.gitkeep" for section in PATHS.values() for path in section.values()})


def init(
    folder: Path,
    data: Path | None,
    images: Path | None,
    concepts: Path | None,
    prompts: list[str],
    backbone: str | None,
) -> None:
    """Everything is checked before anything is written."""
    ours = (*COPIED, ".git", "dvc.lock", "artifacts", "data/prepared")
    if taken := [name for name in ours if os.path.lexists(folder / name)]:
        raise CdroError(f"{folder} already has {some(taken)}.\nChoose another folder.")
    if not shutil.which("git"):
        raise CdroError("DVC keeps experiments in git, which is not installed.\nInstall git.")
    for path in filter(None, (data, images, concepts)):
        if not path.exists():
            raise CdroError(f"There is no file or folder {path}.")
    if concepts and prompts:
        raise CdroError("Give --concepts or --prompt, not both: photographs replace prompts.")
    if concepts and not survey_concepts(concepts, []):
        raise CdroError(f"{concepts} has no images.\nLay them out as attribute/value/image.")

    yaml = YAML()
    params = yaml.load(TEMPLATE / "params.yaml")
    inputs = {("concepts", "folder"): concepts} if concepts else {}
    if prompts:
        params["prompt"], params["prompts"] = "mine", {"mine": _prompts(prompts)}
    if data:
        source = custom.survey(data, images)
        params["dataset"], home = "custom", table.common_folder(source)
        inputs["data", "root"] = data
        classes = sorted(source.table["label"].unique())
        print(
            f"{len(source.table):,} images, of the classes {some(classes)}.",
            *source.notes,
            sep="\n",
        )
        if not home.is_relative_to(data.resolve()):
            inputs["data", "images"] = images if images and source.images == images else home
        if not (concepts or prompts):
            raise CdroError(
                "Name the shortcut that you suspect: give --concepts FOLDER, or prompts such as\n"
                "  --prompt 'backdrop/studio=A white studio wall' --prompt 'backdrop/street=A street'"
            )
    for (section, name), path in inputs.items():
        params[section][name] = _from_project(folder, path)
    if backbone:
        local = Path(backbone).is_dir()
        params["model"]["backbone"] = _from_project(folder, Path(backbone)) if local else backbone
    check_apart(resolve(params), folder)

    names = [f.relative_to(TEMPLATE) for name in COPIED for f in files_in(TEMPLATE / name)]
    for file in (name for name in names if "__pycache__" not in name.parts):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / file, folder / file)
    for name in KEPT:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    yaml.dump(params, folder / "params.yaml")
    _ignore(folder, [Path(params[section][name]) for section, name in inputs])
    _commit(folder)
    print(f"Made a project in {folder}. Go there, and run `dvc repro`.")


def _prompts(given: list[str]) -> Tree:
    tree: Tree = {}
    for prompt in given:
        if not (parts := re.fullmatch(r"([^/=]+)/([^/=]+)=(.+)", prompt, re.DOTALL)):
            raise CdroError(
                f"--prompt {prompt!r} should read like 'backdrop/street=A busy street'."
            )
        attribute, value, text = (part.strip() for part in parts.groups())
        tree.setdefault(attribute, {}).setdefault(value, []).append(text)
    return tree


def _from_project(folder: Path, path: Path) -> str:
    """Relative if it lies in the project, which can then be moved. Otherwise in full."""
    folder, path = folder.resolve(), path.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _ignore(folder: Path, inputs: list[Path]) -> None:
    """DVC would commit the user's images along with an experiment."""
    with (folder / ".gitignore").open("a", encoding="utf-8") as file:
        for path in inputs:
            if not path.is_absolute():
                file.write("/" + re.sub(r"([*?[\\ ])", r"\\\1", path.as_posix()) + "\n")


def _commit(folder: Path) -> None:
    def git(*words: str, check: bool = True) -> str:
        done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True)
        if check and done.returncode:
            raise CdroError(
                f"The project's files are in {folder}, but git {words[0]} failed:\n{done.stderr}"
                "Mend that, and commit them."
            )
        return done.stdout.strip()

    git("init", "--initial-branch=main")
    for key, stand_in in {"user.name": "cdro", "user.email": "cdro@localhost"}.items():
        if not git("config", key, check=False):  # DVC cannot record an experiment without one
            git("config", key, stand_in)
    git("add", "--", *COPIED)
    git("add", "--force", "--", *KEPT)
    git("commit", "--message=Start a Concept DRO project")
