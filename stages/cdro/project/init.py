"""`cdro init`."""

import json
import os
import re
import shutil
import subprocess
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from cdro.concepts.collect import check_named, photographs
from cdro.config.params import Tree, given_in
from cdro.core.errors import CdroError, some
from cdro.data import custom
from cdro.data.settings import DataSettings
from cdro.project.inputs import check_apart
from cdro.project.params import MODELS, PATHS, new_params, settings_of
from cdro.project.stage import TEMPLATE
from cdro.project.template import RELEASE, pipeline_files, record_release
from cdro.project.watched import common_folder
from cdro.storage.files import save_text

COPIED = (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
UNMADE = {"hash": "md5", "md5": "f" * 32}


def make_project(folder: Path, params: Tree) -> None:
    """`params` are by the names of -S. Everything is checked before anything is written."""
    files = pipeline_files() | {name: (TEMPLATE / name).read_text("utf-8") for name in COPIED}
    ours = (*files, "params.yaml", RELEASE, ".git", "dvc.lock", "artifacts", "data/prepared")
    if taken := [name for name in ours if os.path.lexists(folder / name)]:
        raise CdroError(f"{folder} already has {some(taken)}.", "Choose another folder.")
    if not shutil.which("git"):
        raise CdroError("DVC keeps experiments in git, which is not installed.", "Install git.")
    settings = settings_of(params := given_in(params), folder)
    paths = {name: Path(params[name]) for name in PATHS if name in params}
    if missing := [path for path in paths.values() if not path.exists()]:
        raise CdroError(f"There is no file or folder {some(missing)}.")
    if "concepts.folder" in paths:
        list(photographs(settings.concepts))
    if settings.data.reader == "custom" and "data.root" in paths:
        images = paths.pop("data.images", None)
        paths |= _survey(settings.data.model_copy(update={"images": images}))
        check_named(settings.concepts)
    paths |= {n: Path(params[n]) for n in MODELS if n in params and Path(params[n]).is_dir()}
    paths |= {"labels.known": settings.labels.known} if settings.labels.known else {}
    inputs = {name: _from_project(folder, path) for name, path in paths.items()}
    params = {name: value for name, value in params.items() if name not in PATHS} | inputs
    check_apart(settings_of(params, folder), folder)

    # DVC would commit the user's images along with an experiment.
    inside = (path for path in inputs.values() if not Path(path).is_absolute())
    files[".gitignore"] += "".join(re.sub(r"([*?[\\ ])", r"\\\1", f"/{path}\n") for path in inside)
    files["dvc.lock"] = _lock_before_any_run(files["dvc.yaml"], PATHS | inputs)
    files |= {"params.yaml": new_params(params)} | {f"{p}/.gitkeep": "" for p in PATHS.values()}
    for name, text in files.items():
        save_text(folder / name, text)
    record_release(folder)
    _git(folder, "init", "--initial-branch=main")
    for key, stand_in in {"user.name": "cdro", "user.email": "cdro@localhost"}.items():
        if not _git(folder, "config", "--default=", key):  # which DVC's experiments need
            _git(folder, "config", key, stand_in)
    _git(folder, "add", "--force", "--", *files, RELEASE)
    _git(folder, "commit", "--message=Start a Concept DRO project")
    print(f"Made a project in {folder}. Go there, and run `dvc repro`.")


def _lock_before_any_run(pipeline: str, paths: dict[str, str]) -> str:
    """`dvc exp run` warns of each output that has no hash, so each gets one that no file has.

    DVC would then take unlisted inputs for its version 2's, and hash them twice more in every stage.
    """
    pipeline = re.sub(
        r"\$\{(.+)\}", lambda m: json.dumps(paths[m[1]], ensure_ascii=False), pipeline
    )
    stages = {}
    for name, stage in YAML(typ="safe").load(pipeline)["stages"].items():
        large = [dep for dep in stage.get("deps", []) if not dep.endswith(".json")]
        deps = [{"path": dep, "hash": "md5"} for dep in dict.fromkeys(large)]
        outs = [{"path": out, **UNMADE} for out in stage["outs"]]
        stages[name] = {"cmd": stage["cmd"], "deps": deps, "outs": outs}
    YAML().dump({"schema": "2.0", "stages": stages}, text := StringIO())
    return text.getvalue()


def _survey(settings: DataSettings) -> dict[str, Path]:
    """Say what the data holds. Returns the folder of its images, if DVC must watch that too."""
    source, root, images = custom.read(settings), settings.root, settings.images
    classes = some(sorted(source.table["label"].unique()))
    print(f"{len(source.table):,} images, of the classes {classes}.", *source.notes, sep="\n")
    assert isinstance(source.images, Path)
    home = common_folder([str(source.images / path) for path in source.table["path"]])
    if home.resolve().is_relative_to(root.resolve()) and source.images != images:
        return {}
    return {"data.images": images if images and source.images == images else home}


def _from_project(folder: Path, path: Path) -> str:
    """Relative if it lies in the project, which can then be moved. Otherwise in full."""
    folder, path = folder.resolve(), path.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        advice = f"{done.stderr}Fix that, and commit them."
        raise CdroError(f"The project's files are in {folder}, but git {words[0]} failed:", advice)
    return done.stdout.strip()
