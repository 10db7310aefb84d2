"""Finding a project's model, and refusing one that a later run has outdated."""

import hashlib
from pathlib import Path

from cdro.config.params import given_in, read_yaml
from cdro.core.errors import CdroError
from cdro.project.template import find_project
from cdro.training.model import Model

HASHED_BYTES = 2**24  # larger inputs, and folders, are checked by what dvc.lock says of them
AFTER_TRAINING = {"diagnose", "evaluate", "report"}


def find_model(folder: Path | None) -> Model:
    """`folder` is a model's or a project's. With none, the project is the one that we stand in."""
    if (folder := folder or find_project()) is None:
        raise CdroError("This folder is not in a project.", "Go to one, or give --model FOLDER.")
    if not (folder / "dvc.yaml").exists():
        return Model.load(folder / "model" if (folder / "model/model.json").exists() else folder)
    model = Model.load(folder / "artifacts/model")
    if (folder / "dvc.lock").exists() and (cause := _outdated(folder)):
        advice = f"Finish the run with `dvc repro`, or give --model {folder / 'artifacts/model'}."
        raise CdroError(f"The project's model is from an earlier run: {cause}.", advice)
    return model


def _outdated(project: Path) -> str | None:
    """After a failed run, some input of a stage is missing, or not what dvc.lock records."""
    stages = read_yaml(project / "dvc.lock")["stages"]
    recorded = stages.get("configure", {}).get("params", {}).get("params.yaml")
    if recorded is None:
        return "dvc.lock has no record of it"
    if given_in(recorded) != given_in(read_yaml(project / "params.yaml")):
        return "params.yaml has changed"
    made = {out["path"]: out["md5"] for stage in stages.values() for out in stage["outs"]}
    # A model may be pulled alone, and DVC does not restore the settings of a project of 0.1.0.
    outputs = ("artifacts/", "data/prepared") if (project / "data/prepared").exists() else ()
    names = read_yaml(project / "dvc.yaml")["stages"].keys() - AFTER_TRAINING
    deps = (dep for name in names for dep in stages.get(name, {}).get("deps", []))
    deps = (dep for dep in deps if "md5" in dep)  # those of a stage that has never run have none
    for name, md5 in sorted({(d["path"], d["md5"]) for d in deps if d["path"].startswith(outputs)}):
        small = (path := project / name).is_file() and path.stat().st_size < HASHED_BYTES
        now = hashlib.md5(path.read_bytes()).hexdigest() if small else made.get(name, md5)
        restored = not ("hash_code" in stages and path.parent.name == "settings")
        if restored and (now != md5 or not path.exists()):
            return f"{name} is missing or has changed"
    return None
