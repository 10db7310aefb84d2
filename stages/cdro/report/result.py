"""What `cdro.fit` and `cdro.audit` return."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cdro.core.errors import CdroError, some
from cdro.data.tables import TEXT
from cdro.evaluation.outputs import save_evaluation
from cdro.evaluation.summary import summarise
from cdro.groups.outputs import save_groups
from cdro.report.layout import in_frame
from cdro.report.page import render
from cdro.report.run import Run
from cdro.storage.files import Folder, save_text
from cdro.training.model import Model


class Audit:
    """`metrics`, `groups`, and the `report` as HTML."""

    def __init__(self, run: Run, classes: list[Any]) -> None:
        self._run, self.metrics = run, run.result.metrics()
        # Pictures are taken at once, since their files may go.
        self._page = render(run) if run.concepts else None
        header, rows = run.assignment.table(replace(run.dataset.index, classes=classes))
        groups = pd.DataFrame(rows, (run.dataset.index.splits >= 0).nonzero()[0], header, object)
        self.groups = groups.astype({"path": TEXT}).infer_objects()

    @property
    def report(self) -> str:
        self._page = self._page or render(self._run)
        return self._page

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files that a project has under artifacts/. Only an earlier result is replaced."""
        run, folder = self._run, Path(folder)
        check_destination(folder, dict(run.settings["labels"])["known"], audit=not run.histories)
        save_evaluation(folder, run.result, run.dataset.index, run.probabilities)
        save_groups(folder / "groups", run.assignment, run.dataset.index)
        save_text(folder / "report.html", self.report)

    def __repr__(self) -> str:
        return summarise(self._run.result)

    def _repr_html_(self) -> str:
        return in_frame(self.report)


class Result(Audit):
    """An audit of the plain model, `erm`, with the robust `model`."""

    def __init__(self, run: Run, model: Model, erm: Model) -> None:
        from cdro.deploy.classifier import classifier_of  # and with it torch

        super().__init__(run, model.classes)
        device = dict(run.settings["compute"])["device"]
        self.model, self.erm = classifier_of(model, device), classifier_of(erm, device)

    def save(self, folder: str | os.PathLike[str]) -> None:
        super().save(folder)
        self.model.model.save(Path(folder, "model"))
        self.erm.model.save(Path(folder, "erm"))


def check_destination(folder: Path, known: Folder | None, audit: bool) -> None:
    if known and Path(known).resolve().parent == (folder / "groups").resolve():
        cause = f"{known} has your checked values, and saving in {folder} would replace it."
        raise CdroError(cause, "Move it out, or name another folder.")
    if audit and (folder / "model").exists():
        raise CdroError(f"{folder} holds a trained model and its report.", "Name another folder.")
    names = ("report.html", "metrics.json", "evaluation", "groups", "model", "erm")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (folder / "evaluation/result.json").exists():
        advice = "Name another folder."
        raise CdroError(f"{folder} has {some(taken)}, and is no earlier result.", advice)
    if (folder / "settings/dro.json").exists() or folder.is_file():
        raise CdroError(f"{folder} is a file, or a project's outputs.", "Name another folder.")
