"""The result's tables, as CSV files."""

from collections.abc import Mapping
from pathlib import Path

from cdro.arrays import Floats
from cdro.data.index import Index
from cdro.evaluation.result import Result
from cdro.tables import save_csv
from cdro.training.history import History


def save_group_table(path: Path, result: Result) -> None:
    save_csv(path, ["group", "test_images", "erm", "robust"], result.group_rows())


def save_predictions(path: Path, index: Index, erm: Floats, robust: Floats) -> None:
    """`erm` and `robust` are each model's probabilities for the test images."""
    header = ["path", "label", "prediction", "probability", "erm_prediction", "erm_probability"]
    names = index.classes
    rows = (
        [index.paths[row], names[index.labels[row]]]
        + [cell for p in (ours, plain) for cell in (names[p.argmax()], p.max())]
        for row, ours, plain in zip(index.rows("test"), robust, erm, strict=True)
    )
    save_csv(path, header, rows)


def save_curves(path: Path, histories: Mapping[str, History], *series: str) -> None:
    """One line to plot for each of `series` that each model recorded."""
    rows = (
        [f"{model} {name}", step, value]
        for model, history in histories.items()
        for name in series
        for step, value in zip(history.step, getattr(history, name), strict=False)
    )
    save_csv(path, ["curve", "step", "value"], rows)


def save_group_weights(path: Path, history: History) -> None:
    rows = (
        [group, step, weight]
        for group, weights in history.group_weights.items()
        for step, weight in zip(history.step, weights, strict=True)
    )
    save_csv(path, ["curve", "step", "value"], rows)
