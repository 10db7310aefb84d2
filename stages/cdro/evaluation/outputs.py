"""The files that tell of an evaluation."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from cdro.core.arrays import NamedArrays
from cdro.data.index import Index
from cdro.evaluation.evaluate import Evaluation
from cdro.evaluation.summary import summarise
from cdro.storage.csv_output import save_csv
from cdro.storage.files import save_text
from cdro.training.history import History


def save_evaluation(folder: Path, result: Evaluation, index: Index, test: NamedArrays) -> None:
    """metrics.json and evaluation/, in `folder`."""
    result.save(folder / "evaluation/result.json")
    save_text(folder / "metrics.json", json.dumps(result.metrics(), indent=2) + "\n")
    save_text(folder / "evaluation/summary.txt", summarise(result))
    models = ["erm", "robust"] if result.robust else ["accuracy"]
    save_csv(
        folder / "evaluation/groups.csv", ["group", "test_images", *models], result.group_rows()
    )
    columns: dict[str, list[object]] = {"path": [index.paths[row] for row in index.graded]}
    columns["label"] = [index.classes[label] for label in index.labels[index.graded]]
    for prefix, model in {"": "robust", "erm_": "erm"}.items() if result.robust else [("", "erm")]:
        columns[f"{prefix}prediction"] = [
            index.name_of(best) for best in test[model].argmax(axis=1)
        ]
        columns |= (
            {f"{prefix}probability": test[model].max(axis=1).tolist()} if result.robust else {}
        )
    save_csv(folder / "evaluation/predictions.csv", [*columns], zip(*columns.values(), strict=True))


def save_curves(folder: Path, histories: Mapping[str, History]) -> None:
    """The lines that `dvc plots` draws."""
    header, robust = ["curve", "step", "value"], histories["robust"]
    save_csv(folder / "loss.csv", header, _points(histories, "train_loss"))
    save_csv(folder / "accuracy.csv", header, _points(histories, "val_average", "val_worst_group"))
    weights = robust.group_weights.items()
    rows = ([name, *point] for name, own in weights for point in zip(robust.step, own, strict=True))
    save_csv(folder / "group_weights.csv", header, rows)


def _points(histories: Mapping[str, History], *series: str) -> Iterator[list[object]]:
    for model, history in histories.items():
        for name in series:
            for point in zip(history.step, getattr(history, name), strict=False):
                yield [f"{model} {name}", *point]
