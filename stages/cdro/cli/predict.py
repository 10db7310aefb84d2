"""`cdro predict`."""

import sys
from itertools import chain
from pathlib import Path

from cdro.cli.project import find_model
from cdro.data.images import Decoder
from cdro.data.listing import find_images
from cdro.errors import CdroError, some
from cdro.tables import write_csv


def predict(images: list[Path], model: Path | None, device: str) -> None:
    """A file that cannot be read gets no row. The others still do, and the command then fails."""
    if missing := [path for path in images if not path.exists()]:
        raise CdroError(f"There is no file or folder {some(missing)}.")
    paths = [file for path in images for file in (find_images(path) if path.is_dir() else [path])]
    if not paths:
        raise CdroError(f"There are no images in {some(images)}.")
    stored = find_model(model)

    from cdro.deploy.classifier import Classifier
    from cdro.models.compute import tune_process

    tune_process()
    decoder = Decoder(stored.backbone.geometry)
    answers = chain.from_iterable(Classifier(stored, device).batches(paths, decoder))
    rows = (
        [str(path), stored.classes[probabilities.argmax()], probabilities.max()]
        for path, probabilities in zip(paths, answers, strict=True)
        if path not in decoder.faults
    )
    write_csv(sys.stdout, ["path", "label", "probability"], rows)
    decoder.check(len(paths), "They have no row.")
