"""What `cdro.fit` returns."""

import html
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdro.core.arrays import NamedArrays
from cdro.core.errors import CdroError, some
from cdro.data.tables import TEXT
from cdro.deploy.classifier import classifier_of
from cdro.evaluation.outputs import save_evaluation
from cdro.evaluation.summary import summarise
from cdro.report.page import Run, render
from cdro.storage.csv_output import save_csv
from cdro.storage.files import save_text
from cdro.training.model import Model


class Result:
    """`metrics`, `groups`, the robust `model`, the plain one as `erm`, and the `report` as HTML."""

    def __init__(self, run: Run, model: Model, erm: Model, probabilities: NamedArrays) -> None:
        self._run, self._probabilities = run, probabilities
        self.metrics, self.report = run.result.metrics(), render(run)
        header, rows = run.assignment.table(replace(run.dataset.index, classes=model.classes))
        groups = pd.DataFrame(rows, (run.dataset.index.splits >= 0).nonzero()[0], header, object)
        self.groups = groups.astype({"path": TEXT}).infer_objects()
        device = dict(run.settings["compute"])["device"]
        self.model, self.erm = classifier_of(model, device), classifier_of(erm, device)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files that a project has under artifacts/. Only an earlier result is replaced."""
        run, folder = self._run, Path(folder)
        check_destination(folder)
        save_evaluation(folder, run.result, run.dataset.index, self._probabilities)
        save_csv(folder / "groups/groups.csv", *run.assignment.table(run.dataset.index))
        self.model.model.save(folder / "model")
        self.erm.model.save(folder / "erm")
        save_text(folder / "report.html", self.report)

    def __repr__(self) -> str:
        return summarise(self._run.result)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 45rem; border: 0"  # a frame keeps the page's styles to itself
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.report)}"></iframe>'


def check_destination(folder: Path) -> None:
    names = ("report.html", "metrics.json", "evaluation", "groups", "model", "erm")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (folder / "evaluation/result.json").exists():
        advice = "Name another folder."
        raise CdroError(f"{folder} has {some(taken)}, and is no earlier result.", advice)
    if (folder / "settings/dro.json").exists() or folder.is_file():
        raise CdroError(f"{folder} is a file, or a project's outputs.", "Name another folder.")
