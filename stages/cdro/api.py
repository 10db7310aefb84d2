"""The whole job as one call. The pipeline's stages call the same steps, under the same names."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cdro.concepts.collect import check_named, collect_concepts
from cdro.concepts.embed import embed_concepts
from cdro.config.params import settings_from
from cdro.config.pins import pin_models
from cdro.config.resolve import resolve
from cdro.core.arrays import PENULTIMATE
from cdro.data.read import read_dataset
from cdro.discovery.prompts import with_discovered
from cdro.encoders.encode import encode_images, extract_features
from cdro.encoders.fetch import fetch_backbone
from cdro.evaluation.evaluate import evaluate, origin_of
from cdro.evaluation.reliance import diagnose
from cdro.groups.inference import fit_cavs, fit_labels
from cdro.groups.second_backbone import view_of
from cdro.groups.second_look import Look, look_among
from cdro.report.result import Result
from cdro.report.run import Run
from cdro.storage.files import Folder
from cdro.training.checks import check_inputs
from cdro.training.task import Task
from cdro.training.train import train_dro, train_erm


def fit(
    data: Any = None,
    y: Any = None,
    *,
    concepts: Folder | Mapping[str, Any] | None = None,
    images: Folder | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Result:
    """Infer groups from `concepts`, and train a model that is robust to them.

    `data` is a folder, a table's file or a DataFrame, whose paths may start from `images`. `concepts`
    is a folder of attribute/value/image, or {attribute: {value: prompt}}. With the classes in `y`,
    `data` is embeddings, and so is each value of `concepts`. `settings` has the names of `-S`.
    """
    table, shortcut = (data, concepts) if y is None else (None, None)
    config = pin_models(resolve(settings_from(table, shortcut, images, settings), y is not None))
    compute, labels, dro = config.compute, config.labels, config.dro
    with TemporaryDirectory(prefix="cdro-") as scratch:  # for arrays that may not fit in memory
        if y is None:
            check_named(config.concepts)
            dataset = read_dataset(config.data, data)
            named = with_discovered(config.concepts, dataset, config.model, compute, config.erm)
            pictures = collect_concepts(named, dataset)
            backbone = fetch_backbone(config.model, dataset.images.levels)
            checked = check_inputs(dataset, pictures.by_attribute(), backbone, labels, dro)
            inputs = encode_images(dataset.images, backbone, compute, Path(scratch, "encoded"))
            task = Task(checked.index, backbone, inputs, compute)
            erm = train_erm(task, config.erm)
            features = extract_features(inputs, erm.model.body, compute, Path(scratch, "features"))
            embedded = embed_concepts(pictures, erm.model.body, compute)
            look: Look = partial(view_of, dataset.images, checked.index, pictures, labels, compute)
        else:
            from cdro.concepts.arrays import as_concepts  # both import scikit-learn, which is slow
            from cdro.data.embeddings import read_embeddings

            dataset, features, classes, columns = read_embeddings(data, y, config.data)
            embedded = as_concepts(concepts, features, columns)
            look = look_among(features, embedded)
            values = {name: concept.values for name, concept in embedded.items()}
            checked = check_inputs(dataset, values, None, labels, dro)
            task = Task(checked.index, None, features, compute)
            erm = train_erm(task, config.erm)
            erm = erm._replace(
                model=replace(erm.model, classes=classes, columns=columns.get(PENULTIMATE))
            )

        index, known = checked.index, checked.known
        rules = fit_cavs(index, features, embedded, known, labels, look)
        assignment = fit_labels(index, features, rules, known)
        diagnoses = diagnose(index, assignment, embedded, erm.heads, features)
        guidance = assignment.guidance(embedded)
        model, history, graded = train_dro(task, erm, features, guidance, checked.oracle, dro)
    dataset, shown = replace(dataset, index=index), pictures if y is None else None
    result = evaluate(dataset, assignment, diagnoses, graded, origin_of(dro, history, index), shown)
    run = Run(result, dataset, shown, assignment, graded, [erm.history, history], dict(config))
    return Result(run, model, erm.model)
