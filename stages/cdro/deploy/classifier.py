"""Trained models in use. They predict just as the pipeline's evaluation does."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from pydantic import ValidationError

from cdro.core.arrays import PENULTIMATE, Array, Floats
from cdro.core.errors import CdroError, some, suggest
from cdro.data.images import Decoder, Geometry, as_shown, to_square
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import regrouped
from cdro.encoders.settings import DEVICES, ComputeSettings
from cdro.runtime.parallel import over_files
from cdro.storage.files import Folder
from cdro.training.heads import held_out, reader, softmax
from cdro.training.model import Model

Picture = str | os.PathLike[str] | Image.Image
TOGETHER = 256  # images for the head, each use of which sets BLAS's threads spinning on every core


class Classifier:
    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model, self.classes = model, model.classes
        try:
            settings = ComputeSettings(device=str(device), precision=model.precision)
        except ValidationError as error:
            cause = f"The device {device} is not known. {suggest(device, DEVICES)}"
            raise CdroError(cause) from error
        self.encoder = Encoder(model.body, settings, every_depth=bool(model.head.depths))

    def predict(self, images: Picture | Iterable[Picture]) -> list[str]:
        """The class of each file or Pillow image."""
        return [self.classes[best] for best in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Picture | Iterable[Picture]) -> Floats:
        """(images, classes), in the order of `classes`."""
        several = isinstance(images, Iterable) and not isinstance(images, str)
        pictures: list[Any] = list(images) if several else [images]  # type: ignore[arg-type]
        decoder = Decoder(self.encoder.geometry)
        batches = list(self.batches(pictures, decoder))
        decoder.check(len(pictures))
        return np.concatenate([np.empty((0, len(self.classes))), *batches])

    def batches(self, pictures: Sequence[Picture], decoder: Decoder) -> Iterator[Floats]:
        """Probabilities, a batch at a time. `decoder` notes the files that fail."""
        work = partial(_pixels, self.encoder.geometry)

        def pixels() -> Iterator[Array]:
            for batch in over_files(work, pictures, pictures, self.encoder.batch_size):
                decoder.faults.update(fault for _, faults in batch for fault in faults.items())
                yield np.stack([image for image, _ in batch])

        features = self.encoder.each(pixels(), len(pictures))
        for joined in regrouped(features, -(-TOGETHER // self.encoder.batch_size)):
            yield self.model.head.probabilities(joined)


def _pixels(geometry: Geometry, picture: Picture) -> tuple[Array, dict[Path, str]]:
    """With the file's fault, if it has one, since this may run in another process."""
    if isinstance(picture, Image.Image):
        return to_square(as_shown(picture, geometry.levels), geometry), {}
    if not isinstance(picture, str | os.PathLike):
        raise CdroError("Give paths or Pillow images. Image.fromarray makes one of an array.")
    return (decoder := Decoder(geometry))(Path(picture)), decoder.faults


class EmbeddingClassifier:
    def __init__(self, model: Model) -> None:
        self.model, self.classes = model, model.classes

    def predict(self, X: ArrayLike) -> list[object]:
        """The class of each row."""
        return [self.classes[best] for best in self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(rows, classes), in the order of `classes`."""
        from cdro.data.embeddings import as_features  # and with it scikit-learn

        head, columns = self.model.head, self.model.columns
        features = as_features(X, "X", {PENULTIMATE: columns} if columns else {})
        if not head.weights.keys() <= features.keys():
            raise CdroError(f"X should be a dict with the depths {some([*head.weights], 9)}.")
        for depth, weight in head.weights.items():
            if (width := features[depth].shape[1]) != weight.shape[1]:
                raise CdroError(f"X has {width} columns, and had {weight.shape[1]} in `fit`.")
        rows = np.arange(len(features[PENULTIMATE]))
        return softmax(held_out([head], reader(features), rows, None))


AnyClassifier = Classifier | EmbeddingClassifier


def load(folder: Folder = "artifacts/model", device: str = "auto") -> AnyClassifier:
    """The model in `folder`. Nothing is downloaded, and no code comes from the folder."""
    return classifier_of(Model.load(Path(folder)), device)


def classifier_of(model: Model, device: str) -> AnyClassifier:
    return Classifier(model, device) if model.backbone else EmbeddingClassifier(model)
