"""Finding a project's model, and refusing one that a later run has outdated."""

import hashlib
from pathlib import Path

from cdro.config.params import read_yaml
from cdro.core.errors import CdroError
from cdro.project.template import find_project
from cdro.training.model import Model

HASHED_BYTES = 2**24  # larger inputs are only checked for being there
OUTPUTS = ("artifacts/", "data/prepared")
AFTER_TRAINING = {"diagnose", "evaluate", "report"}


def find_model(folder: Path | None) -> Model:
    """`folder` is a model's or a project's. With none, the project is the one that we stand in."""
    if (folder := folder or find_project()) is None:
        raise CdroError("This folder is not in a project.", "Go to one, or give --model FOLDER.")
    if not (folder / "dvc.yaml").exists():
        return Model.load(folder)
    model = Model.load(folder / "artifacts/model")
    if (folder / "dvc.lock").exists() and (cause := _outdated(folder)):
        advice = f"Finish the run with `dvc repro`, or give --model {folder / 'artifacts/model'}."
        raise CdroError(f"The project's model is from an earlier run: {cause}.", advice)
    return model


def _outdated(project: Path) -> str | None:
    """After a failed run, some input of a stage is missing, or not what dvc.lock records."""
    stages = read_yaml(project / "dvc.lock")["stages"]
    configured = (project / "artifacts/settings").exists()
    if not configured:  # either configure failed, or the model was pulled and nothing has run here
        recorded = stages.get("configure", {}).get("params", {}).get("params.yaml")
        return None if recorded == read_yaml(project / "params.yaml") else "params.yaml has changed"
    before = read_yaml(project / "dvc.yaml")["stages"].keys() - AFTER_TRAINING
    deps = (dep for name in before for dep in stages.get(name, {}).get("deps", []))
    inputs = {(dep["path"], dep["md5"]) for dep in deps if dep["path"].startswith(OUTPUTS)}
    for name, md5 in sorted(inputs):
        if not (path := project / name).exists():
            return f"{name} is missing"
        small = path.is_file() and path.stat().st_size < HASHED_BYTES
        if small and md5 != hashlib.md5(path.read_bytes()).hexdigest():
            return f"{name} has changed"
    return None
