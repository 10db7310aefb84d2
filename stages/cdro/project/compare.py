"""`cdro compare`: DVC's records of experiments, as mean and deviation over seeds."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo

from cdro.config.params import PRESET, flatten, initial
from cdro.config.settings import DECLARED
from cdro.core.errors import CdroError, choose
from cdro.core.text import aligned
from cdro.storage.csv_output import write_csv

METRICS = {
    "worst_group": "worst group",
    "average": "average",
    "erm.worst_group": "ERM worst group",
    "labels.precision": "precision",
    "labels.recall": "recall",
    "labels.minority_precision": "minority precision",
}
METRICS_FILE = "artifacts/metrics.json"
Run = tuple[str, dict[str, Any], dict[str, Any]]  # its commit's name, its parameters and metrics


def compare(revisions: list[str], all_branches: bool, csv: bool, plot: Path | None) -> None:
    if plot:
        choose("--plot", plot.suffix.lower(), [".png", ".svg", ".pdf"])
    try:
        runs = list(_runs(revisions, all_branches))
    except DvcException as error:
        raise CdroError(f"DVC cannot list the experiments: {error}") from error
    if not runs:
        advice = "Make some with `dvc exp run`, or name the commit or branch that has them."
        raise CdroError("There are no finished experiments on this commit.", advice)
    settings, counts, means, deviations = summarise(runs)
    labels = [list(row) for row in means.index.to_frame().to_numpy()]
    if csv:
        header = [f"{name}.{part}" for name in METRICS for part in ("mean", "std")]
        figures = pd.concat([means.add_suffix(".mean"), deviations.add_suffix(".std")], axis=1)
        cells = figures[header].astype(object).where(figures[header].notna(), None).to_numpy()
        rows = ([*a, n, *b] for a, n, b in zip(labels, counts, cells, strict=True))
        write_csv(sys.stdout, [*settings, "seeds", *header], rows)
    else:
        table = [[*settings, "seeds", *METRICS.values()]]
        for label, n, *both in zip(labels, counts, means.values, deviations.values, strict=True):
            table.append([*label, str(n), *map(_cell, *both)])
        print(aligned(table, left=len(settings)))
    if plot:
        _draw(plot, settings, means, deviations)


def summarise(runs: list[Run]) -> tuple[list[str], list[int], pd.DataFrame, pd.DataFrame]:
    """The settings that differ, and each combination's count of seeds, means and deviations."""
    commits, params, metrics = zip(*runs, strict=True)
    given = pd.json_normalize([*map(_as_set, params)]).fillna("-").astype(str)
    # A run that was repeated counts once, as it last came out.
    given = given.assign(commit=commits).drop_duplicates()
    settings = [name for name in given.columns if name != "seed" and given[name].nunique() > 1]
    settings = settings or ["prompt"]
    figures = pd.json_normalize([*metrics]).reindex(given.index, columns=[*METRICS]).astype(float)
    grouped = figures.groupby([given[name] for name in settings])
    return settings, grouped.size().tolist(), grouped.mean(), grouped.std()


def _as_set(params: dict[str, Any]) -> dict[str, Any]:
    """With one spelling for "not set", whichever release wrote the file."""
    given = {name: value for name, value in flatten(params).items() if value not in (None, PRESET)}
    return {name: initial(name) for name in DECLARED} | given


def _runs(revisions: list[str], all_branches: bool) -> Iterator[Run]:
    """Newest first. A commit counts as a run if it has metrics."""
    with Repo() as repo:
        hidden = {"hide_workspace": True, "hide_queued": True, "hide_failed": True}
        commits = repo.experiments.show(revs=revisions or None, all_branches=all_branches, **hidden)
    for commit in commits:
        # One that has not finished has its own parameters beside an earlier run's metrics.
        listed = commit.experiments or []
        done = (e for e in listed if not e.executor or e.executor.state == "success")
        experiments = [found.revs[0] for found in done if found.revs]
        for state in (*experiments, commit):
            metrics = state.data and state.data.metrics.get(METRICS_FILE, {}).get("data")
            if metrics:
                params = state.data.params["params.yaml"]["data"]
                yield commit.name or commit.rev[:7], params, metrics


def _cell(mean: float, deviation: float) -> str:
    if pd.isna(mean):
        return "-"
    return f"{100 * mean:.1f}" + ("" if pd.isna(deviation) else f" ± {100 * deviation:.1f}")


def _draw(path: Path, settings: list[str], means: pd.DataFrame, deviations: pd.DataFrame) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = [", ".join(row) for row in means.index.to_frame().to_numpy()]
    with rc_context({"text.parse_math": False}):
        figure = Figure((7.5, 1.6 + 0.45 * len(names)), layout="constrained")
        axes = figure.add_subplot(xlabel="%, mean ± deviation", ylabel=", ".join(settings))
        shown = ("worst_group", "erm.worst_group", "labels.minority_precision")
        for shift, name in zip((-0.18, 0, 0.18), shown, strict=True):
            if means[name].notna().any():
                rows = [row + shift for row in range(len(names))]
                spread = 100 * deviations[name].fillna(0)
                axes.errorbar(100 * means[name], rows, xerr=spread, fmt="o", label=METRICS[name])
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.grid(axis="x", alpha=0.3)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(path, dpi=130)
