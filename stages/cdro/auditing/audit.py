"""`cdro.audit`: `fit` without the training."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cdro.auditing.flattery import flattery
from cdro.auditing.predictions import as_classes, faults, read_predictions
from cdro.concepts.collect import check_named, collect_concepts
from cdro.concepts.embed import embed_concepts
from cdro.config.params import given_in, settings_from
from cdro.config.pins import pin_models
from cdro.config.resolve import resolve
from cdro.config.settings import Settings
from cdro.core.arrays import Ints
from cdro.core.errors import CdroError, some
from cdro.core.text import counted
from cdro.data.dataset import Dataset
from cdro.data.index import LEFT_OUT, NO_FOLD, UNKNOWN, Index
from cdro.data.read import read_dataset
from cdro.encoders.encode import encode_images
from cdro.encoders.fetch import fetch_backbone
from cdro.evaluation.evaluate import Origin, evaluate
from cdro.evaluation.reliance import describe
from cdro.groups.inference import fit_cavs, fit_labels
from cdro.groups.second_backbone import view_of
from cdro.groups.second_look import Look, look_among
from cdro.report.result import Audit
from cdro.report.run import Run
from cdro.storage.files import Folder
from cdro.training.checks import check_inputs


def audit(
    data: Any = None,
    y: Any = None,
    *,
    concepts: Folder | Mapping[str, Any] | None = None,
    predictions: Any = None,
    model: Any = None,
    images: Folder | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Audit:
    """Say whether a model uses the shortcut that `concepts` shows. Other arguments are as `fit`'s.

    Give either its `predictions`, as a table of path and prediction, or the `model`: one of ours, a
    classifier of transformers or timm, its name or folder, or a function of a list of Pillow images.
    """
    if (predictions is None) == (model is None) or (y is not None and model is not None):
        raise CdroError("Give either predictions or a model. With embeddings, give predictions.")
    table, shortcut = (data, concepts) if y is None else (None, None)
    config = _settings(settings_from(table, shortcut, images, settings), y is not None)
    with TemporaryDirectory(prefix="cdro-") as scratch:
        if y is None:
            check_named(config.concepts)
            dataset = read_dataset(config.data, data, to_train=False)
            dataset, predicted, origin = _predicted(dataset, predictions, model, config)
            pictures = collect_concepts(config.concepts, dataset)
            backbone = fetch_backbone(config.model, dataset.images.levels)
            checked = check_inputs(
                dataset, pictures.by_attribute(), backbone, config.labels, config.dro
            )
            features = encode_images(dataset.images, backbone, config.compute, Path(scratch))
            embedded = embed_concepts(pictures, backbone, config.compute)
            look: Look = partial(
                view_of, dataset.images, checked.index, pictures, config.labels, config.compute
            )
            classes = dataset.index.classes
        else:
            from cdro.concepts.arrays import as_concepts  # both import scikit-learn, which is slow
            from cdro.data.embeddings import read_embeddings

            dataset, features, classes, columns = read_embeddings(data, y, config.data)
            dataset, predicted, origin = _predicted(dataset, predictions, None, config)
            embedded = as_concepts(concepts, features, columns)
            look = look_among(features, embedded)
            values = {name: concept.values for name, concept in embedded.items()}
            pictures, checked = None, check_inputs(dataset, values, None, config.labels, config.dro)
        index, known = checked.index, checked.known
        rules = fit_cavs(index, features, embedded, known, config.labels, look)
        assignment = fit_labels(index, features, rules, known)
    graded = {"erm": np.eye(len(classes) + 1, dtype=np.float16)[predicted]}
    result = evaluate(
        dataset, assignment, describe(index, assignment, embedded), graded, origin, pictures
    )
    used = {name: section for name, section in config if name not in ("erm", "dro")}
    return Audit(Run(result, dataset, pictures, assignment, graded, [], used), classes)


def _settings(params: dict[str, Any], embeddings: bool) -> Settings:
    training = ("erm.", "dro.", "method", "recipe", "model.frozen")
    if idle := [name for name in given_in(params) if name.startswith(training)]:
        raise CdroError(f"An audit trains nothing, so {some(idle)} has no effect.", "Leave it out.")
    settings = pin_models(resolve(params, embeddings))
    if settings.concepts.source == "discover":
        advice = "Run `cdro discover` with the model's predictions, and give its prompts here."
        raise CdroError("An audit needs concepts that you name.", advice)
    if not settings.model.frozen:
        raise CdroError("An audit needs a pretrained backbone.", "Set model.backbone to one.")
    return settings


def _predicted(
    data: Dataset, table: Any, model: Any, config: Settings
) -> tuple[Dataset, Ints, Origin]:
    """The data with the rows to grade, their predicted classes, and what to say of those."""
    index, sketch = data.index, None
    wanted = _held_out(index)
    if model is None:
        every, notes = read_predictions(table, data)
        given = np.flatnonzero((every != UNKNOWN) & (index.splits != LEFT_OUT))
        wanted = wanted if np.isin(wanted, given).any() else given
        predicted = every[wanted]
    else:
        from cdro.auditing.models import load_model, predict

        model = load_model(model, config.compute)
        predicted, notes = as_classes(
            predict(model, data.images, wanted, index.classes), index.classes, "The model"
        )
        sketch = getattr(getattr(model, "model", None), "seen", None)
    rows, predicted = wanted[predicted != UNKNOWN], predicted[predicted != UNKNOWN]
    if len(wanted) > len(rows):
        lacking = counted(len(wanted) - len(rows), "image has", "images have")
        notes.append(f"{lacking} no prediction, and so no grade.")
    if not len(rows):
        raise CdroError("None of the images that are in use has a prediction.")
    folds = index.folds
    if not len(index.rows("train")):  # then groups are learned from the graded images themselves
        folds = np.where(index.splits == LEFT_OUT, NO_FOLD, 0)
    index = replace(index, audited=rows, folds=folds)
    signs = flattery(index, predicted, len(wanted), sketch)
    warnings = *signs, *faults(predicted, index.labels[rows], index.classes)
    origin = Origin("Your model", notes=(*notes,), warnings=warnings, in_doubt=bool(warnings))
    return replace(data, index=index), predicted, origin


def _held_out(index: Index) -> Ints:
    """The images that the user keeps for testing, or else all."""
    if "test" in index.given or index.folds is not None:
        return index.graded
    return np.flatnonzero(index.splits > (0 if "val" in index.given else LEFT_OUT))
