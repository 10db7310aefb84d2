"""`cdro.discover`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cdro.auditing.predictions import read_predictions
from cdro.config.params import given_in, settings_from
from cdro.config.pins import pin_models
from cdro.config.resolve import resolve
from cdro.core.errors import CdroError, some
from cdro.data.index import LEFT_OUT, UNKNOWN
from cdro.data.read import read_dataset
from cdro.discovery.examine import examine
from cdro.discovery.result import Discovery
from cdro.storage.files import Folder

IDLE = "dro.", "labels.", "method", "recipe", "model.frozen", "prompt", "concepts.folder"


def discover(
    data: Any = None,
    *,
    predictions: Any = None,
    images: Folder | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Discovery:
    """Find what a model fails on in each class, and name it. The arguments are as `audit`'s.

    With no `predictions`, the model is a plain one of ours, and a given test split is not looked at.
    """
    params = given_in(settings_from(data, None, images, settings))
    if idle := [name for name in params if name.startswith((*IDLE, "concepts.count"))]:
        raise CdroError(f"{some(idle)} has no effect on discovery.", "Leave it out.")
    config = pin_models(resolve(params | {"prompt": "discovered"}))
    dataset = read_dataset(config.data, data, to_train=predictions is None)
    rows, predicted, notes = dataset.index.training, None, dataset.index.notes
    if predictions is not None:
        every, read = read_predictions(predictions, dataset)
        rows = np.flatnonzero((every != UNKNOWN) & (dataset.index.splits != LEFT_OUT))
        predicted, notes = every[rows], [*notes, *read]
    found = examine(
        dataset, rows, predicted, config.concepts, config.model, config.compute, config.erm
    )
    return Discovery(dataset, found, "A plain model" if predicted is None else "Your model", notes)
