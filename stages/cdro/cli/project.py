"""Finding the current project's model."""

from pathlib import Path

from cdro.errors import CdroError
from cdro.models.model import Model


def find_model(folder: Path | None) -> Model:
    """`folder` is a model's or a project's. With none, the project is the one that we stand in."""
    if folder is None:
        folders = Path.cwd(), *Path.cwd().parents
        folder = next((f for f in folders if (f / "dvc.yaml").exists()), None)
    if folder is None:
        raise CdroError("This folder is not in a project.\nGo to one, or give --model FOLDER.")
    return Model.load(folder / "artifacts/model" if (folder / "dvc.yaml").exists() else folder)
