"""A trained model that labels images just as the pipeline's evaluation does."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import ValidationError

from cdro.arrays import Array, Floats
from cdro.data.images import Decoder, as_shown, fit
from cdro.errors import CdroError, suggest
from cdro.models.embedding import Embedder
from cdro.models.features import PENULTIMATE
from cdro.models.model import Model
from cdro.parallel import in_parallel
from cdro.settings.schema import DEVICES, ComputeSettings

Picture = str | os.PathLike[str] | Image.Image


class Classifier:
    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model, self.classes = model, model.classes
        try:
            settings = ComputeSettings(device=str(device), precision=model.precision)
        except ValidationError as error:
            raise CdroError(
                f"The device {device} is not known. {suggest(device, DEVICES)}"
            ) from error
        self.embedder = Embedder(model.backbone, model.body, settings, every_depth=False)

    def predict(self, images: Picture | Iterable[Picture]) -> list[str]:
        """The class of each file or Pillow image."""
        return [self.classes[best] for best in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Picture | Iterable[Picture]) -> Floats:
        """(images, classes), in the order of `classes`."""
        pictures = [images] if isinstance(images, str | os.PathLike | Image.Image) else list(images)
        decoder = Decoder(self.model.backbone.geometry)
        batches = list(self.batches(pictures, decoder))
        decoder.check(len(pictures))
        return np.concatenate([np.empty((0, len(self.classes))), *batches])

    def batches(self, pictures: Sequence[Picture], decoder: Decoder) -> Iterator[Floats]:
        """Probabilities, a batch at a time. `decoder` notes the files that fail."""

        def pixels(picture: Picture) -> Array:
            if isinstance(picture, Image.Image):
                return fit(as_shown(picture), decoder.geometry)
            if not isinstance(picture, str | os.PathLike):
                raise CdroError(
                    "Give paths or Pillow images. Image.fromarray makes one of an array."
                )
            return decoder(Path(picture))

        self.embedder.expect(len(pictures))
        for batch in in_parallel(pixels, pictures, self.embedder.batch_size):
            yield self.model.head.probabilities(self.embedder(np.stack(batch))[PENULTIMATE])


def load(folder: str | os.PathLike[str] = "artifacts/model", device: str = "auto") -> Classifier:
    """The model in `folder`. Nothing is downloaded, and no code comes from the folder."""
    return Classifier(Model.load(Path(folder)), device)
